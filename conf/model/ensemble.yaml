# The default forecaster: the pretrained networks, calibrated.
# Given signals, static covariates or donors, models that are fitted to your data join them:
# docs/ensemble.md.
_target_: outbreaklab.models.ensemble.pool.Ensemble
models:
  foundation:
    _target_: outbreaklab.models.foundation.forecaster.Foundation
    fall_back: true
    rounded: false
  seasonal:
    _target_: outbreaklab.models.mlp.MLP
    members: 2
    steps: 300
    lateness: 3
    min_history: 40
  trees:
    _target_: outbreaklab.models.trees.XGBoost
    trees: 20
    lr: 0.25
    depth: 4
    max_examples: 6000
    lateness: 3
    min_history: 40
weights: {foundation: 6, seasonal: 3.85, trees: 0.74}
standby: [seasonal, trees]
revisions: true
outliers: true
calibrate: true
skill: true
refit_weeks: 16
fewest_cases: 3
pooling: {width: 1.02, short_width: 1.04, prior_origins: 25, shift: 0.4, learning_rate: 0.135, spread: 1.7}

space:
  weights.seasonal: {low: 0.2, high: 6, log: true}
  weights.trees: {low: 0.2, high: 6, log: true}
  pooling.width: {low: 0.95, high: 1.25}
  pooling.short_width: {low: 0.95, high: 1.4}
  pooling.prior_origins: {low: 2.0, high: 50.0, log: true}
  pooling.shift: {low: 0.0, high: 0.8}
  pooling.learning_rate: {low: 0.05, high: 3, log: true}
  pooling.spread: {low: 0.5, high: 4, log: true}
