# Cat swarm optimisation.
defaults:
  - default
  - _self_

sampler: cso
