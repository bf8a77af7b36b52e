# The default forecaster: networks pretrained on donors, pooled by skill and calibrated online.
defaults:
  - /data@donors.ilinet: ilinet
  - _self_

_target_: outbreaklab.models.ensemble.pool.Ensemble
donors:
  ilinet: {pandemics: false, floor: 0.8}
pretraining: {steps: 2500, rehearsal: 0.5, passes: 15}
models:
  seasonal:
    _target_: outbreaklab.models.mlp.MLP
    members: 6
    steps: 400
    lateness: 3
    min_history: 2
  recent:
    _target_: outbreaklab.models.mlp.MLP
    window: 4
    members: 3
    steps: 400
    lateness: 3
    min_history: 2
  timeless:
    _target_: outbreaklab.models.mlp.MLP
    seasonal: false
    members: 2
    steps: 400
    lateness: 8
    min_history: 2
weights: {seasonal: 6, recent: 3, timeless: 1}
revisions: true
outliers: true
calibrate: true
skill: true

space:
  pretraining.rehearsal: {low: 0.3, high: 0.8}
  models.seasonal.lr: {low: 0.001, high: 0.008, log: true}
  models.seasonal.weight_decay: {low: 0.01, high: 0.5, log: true}
  models.seasonal.dropout: {low: 0.0, high: 0.2}
