# Boosted trees with the quantile loss, pooled over locations.
_target_: outbreaklab.models.trees.XGBoost
trees: 80
depth: 5
lr: 0.12
