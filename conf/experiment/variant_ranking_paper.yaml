# @package _global_
# The country ranking on the table of Salehi Amiri et al. (2024), with the corrected index.
defaults:
  - override /data: variant_table

command: rank
protocol: the paper's protocol
data:
  as_published: true
