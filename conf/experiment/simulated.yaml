# @package _global_
# The MLP with transfer on a simulated epidemic. Needs no download.
defaults:
  - override /transfer: simulated

rivals: [seasonal_naive]
cv:
  folds: 52
