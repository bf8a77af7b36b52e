# The spotted hyena optimiser.
defaults:
  - default
  - _self_

sampler: sho
