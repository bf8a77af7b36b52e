# @package _global_
# Eight simulated years in twelve regions, whose reports come late. The last six are backtested.
defaults:
  - override /data: simulated
  - override /model: ensemble

data: {regions: 12, length: 416, variants: 8}
cv: {folds: 78, stride: 4}
