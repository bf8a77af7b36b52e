# Random search.
defaults:
  - default
  - _self_

sampler: random
