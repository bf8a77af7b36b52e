# Optuna's CMA-ES. It draws categorical options at random.
defaults:
  - default
  - _self_

sampler: cmaes
