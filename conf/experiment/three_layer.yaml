# @package _global_
# The three-layer predictor beside the SHSOA paper's peers and its own parts, on FluSight 2024-25.
defaults:
  - override /data: flusight
  - override /model: three_layer
data:
  revision: ${data.replay_revision}
  until: "2025-09-30"
cv:
  start: "2024-11-01"
  end: "2025-06-01"
  refit_every: 10

rivals:
  no_selection: {model: three_layer, selection_trials: 0}
  svm_layer: {model: three_layer, layers: [svm]}
  knn_layer: {model: three_layer, layers: [knn]}
  xgboost_layer: {model: three_layer, layers: [xgboost]}
  svm: &peer
    _target_: outbreaklab.models.regression.Regression
    inputs: statistics
    max_rows: 1500
    estimator: {_target_: sklearn.svm.SVR}
  ann:
    <<: *peer
    estimator:
      _target_: sklearn.neural_network.MLPRegressor
      hidden_layer_sizes: [32]
      learning_rate_init: 0.01
      early_stopping: true
  random_forest:
    <<: *peer
    estimator:
      _target_: sklearn.ensemble.RandomForestRegressor
      n_estimators: 50
      max_features: 0.33
      min_samples_leaf: 5
  decision_tree:
    <<: *peer
    estimator: {_target_: sklearn.tree.DecisionTreeRegressor, min_samples_leaf: 20}

analyses:
  - _target_: outbreaklab.papers.three_layer.PaperMetrics
  - _target_: outbreaklab.api.analyses.three_layer.RiskLevels
    # Weekly admissions per 100,000 people: low, moderate, high and very high.
    thresholds: [1, 4, 10]
    per: 100000
    ahead: 2
