# Boosted trees with the quantile loss, pooled over locations.
_target_: outbreaklab.models.trees.XGBoost
trees: 60
depth: 5
lr: 0.15
colsample: 0.4

space:
  trees: {low: 20, high: 200, log: true}
  depth: {low: 2, high: 8}
  lr: {low: 0.03, high: 0.4, log: true}
  colsample: {low: 0.2, high: 1.0}
