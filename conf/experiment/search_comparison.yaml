# @package _global_
# Search methods at equal evaluations, sized for a few minutes. search_comparison_large is fuller.
defaults:
  - override /data: flusight

command: compare
data:
  revision: ${data.replay_revision}
  until: "2025-09-30"
  # The ten most populous states.
  locations: ["06", "48", "12", "36", "42", "17", "39", "13", "37", "26"]
score:
  exclude_locations: []
# One fit serves the inner origins, and one the held-out ones.
cv:
  start: "2024-11-01"
  end: "2025-05-01"
  stride: 2
  refit_every: 100

search:
  methods: [tpe, cmaes, gp, random, shsoa, shsoa_unbiased, sho, soa, pso, cso]
  holdout: 0.5

compare:
  functions:
    names: [sphere, rastrigin]
    dimensions: 5
    evaluations: 150
    gp_evaluations: 30
    seeds: 20
  selection: {sizes: [5, 10, 15, 20, 25], evaluations: 40, seeds: 5}
  tuning:
    evaluations: 20
    seeds: 5
    models:
      svr:
        _target_: outbreaklab.models.regression.Regression
        inputs: statistics
        max_rows: 200
        error_origins: 20
        estimator: {_target_: sklearn.svm.SVR, max_iter: 5000}
        space:
          estimator.C: {low: 0.01, high: 1000.0, log: true}
          estimator.gamma: {low: 0.0001, high: 10.0, log: true}
          estimator.epsilon: {low: 0.001, high: 1.0, log: true}
      xgboost:
        trees: 10
        max_examples: 800
        space:
          lr: {low: 0.03, high: 1.0, log: true}
          depth: {low: 1, high: 5}
          min_child_weight: {low: 1.0, high: 200.0, log: true}
          colsample: {low: 0.1, high: 1.0}
      mlp:
        steps: 60
        members: 1
        batch_size: 64
        check_every: 30
        space:
          lr: {low: 0.0003, high: 0.1, log: true}
          weight_decay: {low: 0.001, high: 3.0, log: true}
          dropout: {low: 0.0, high: 0.5}
          hidden: {choices: [[16], [32], [64], [32, 32]]}
