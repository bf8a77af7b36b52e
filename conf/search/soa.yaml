# The seagull optimisation algorithm.
defaults:
  - default
  - _self_

sampler: soa
