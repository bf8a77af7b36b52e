_target_: outbreaklab.models.adapters.darts.Darts
roots: true
model:
  _target_: darts.models.XGBModel
  lags: 8
  output_chunk_length: 4
  likelihood: quantile
  quantiles: [0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99]
  n_estimators: 60
  max_depth: 4
  learning_rate: 0.15

space:
  roots: {choices: [true, false]}
  model.lags: {choices: [4, 8, 16]}
  model.max_depth: {low: 2, high: 6}
  model.learning_rate: {low: 0.05, high: 0.4, log: true}
