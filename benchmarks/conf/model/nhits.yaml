_target_: outbreaklab.models.adapters.neuralforecast.NeuralForecast
roots: true
model:
  _target_: neuralforecast.models.NHITS
  h: 6
  input_size: 16
  mlp_units: [[128, 128], [128, 128], [128, 128]]
  max_steps: 300
  learning_rate: 0.001
  batch_size: 64
  windows_batch_size: 128
  scaler_type: identity
  start_padding_enabled: true
  loss: {_target_: neuralforecast.losses.pytorch.MQLoss, level: [50, 80, 95]}

space:
  roots: {choices: [true, false]}
  model.scaler_type: {choices: [identity, robust]}
  model.input_size: {choices: [8, 16, 32]}
  model.learning_rate: {low: 0.0003, high: 0.01, log: true}
