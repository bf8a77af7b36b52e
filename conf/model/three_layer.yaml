# Window statistics, selected by a sampler, through a tuned SVM, nearest neighbours and XGBoost.
_target_: outbreaklab.models.three_layer.forecaster.ThreeLayer
sampler: shsoa
selection_trials: 60
tuning_trials: 25
neighbours: 5
metric: euclidean
trees: 200
depth: 3
lr: 0.05

space:
  neighbours: {low: 3, high: 40, log: true}
  metric: {choices: [euclidean, manhattan]}
  depth: {low: 2, high: 6}
  lr: {low: 0.01, high: 0.2, log: true}
