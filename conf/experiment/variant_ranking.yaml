# @package _global_
# EU/EEA countries ranked per person, within each variant's own weeks.
defaults:
  - override /data: variant_table

command: rank
