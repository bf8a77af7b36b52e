# Optuna's Gaussian process: slow, for small budgets.
defaults:
  - default
  - _self_

sampler: gp
