# Every option is described in docs/configuration.md.
defaults:
  - _self_
  - data: simulated
  - model: mlp
  - transfer: none
  - cv: auto
  - search: default
  - executor: local
  - tracking: mlflow
  - categories: default
  - experiment: null

seed: 0
repeats: 1
horizon: null
rivals: null
out: null

score:
  horizons: null
  exclude_locations: ${oc.select:data.totals,[]}
