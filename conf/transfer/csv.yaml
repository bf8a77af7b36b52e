# Pretrain on a file of your own: transfer.donors.csv.path=FILE.
defaults:
  - /data@donors.csv: csv
  - _self_

steps: 2000
