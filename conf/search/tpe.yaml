# Optuna's tree-structured Parzen estimator.
defaults:
  - default
  - _self_

sampler: tpe
