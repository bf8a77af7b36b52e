# @package _global_
# To use your own file, put it under inputs/, choose `override /data: csv`, and add:
#   data:
#     path: inputs/cases.csv
defaults:
  - override /data: simulated
  - override /model: mlp

rivals: [seasonal_naive]
