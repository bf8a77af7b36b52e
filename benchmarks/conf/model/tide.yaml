_target_: outbreaklab.models.adapters.darts.Darts
roots: true
model:
  _target_: darts.models.TiDEModel
  input_chunk_length: 8
  output_chunk_length: 4
  hidden_size: 64
  batch_size: 128
  use_reversible_instance_norm: false
  optimizer_kwargs: {lr: 0.003}
  pl_trainer_kwargs: {max_steps: 300}
  likelihood:
    _target_: darts.utils.likelihood_models.torch.QuantileRegression
    quantiles: [0.01, 0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975, 0.99]

space:
  roots: {choices: [true, false]}
  model.use_reversible_instance_norm: {choices: [true, false]}
  model.input_chunk_length: {choices: [4, 8, 16]}
  model.optimizer_kwargs.lr: {low: 0.0003, high: 0.01, log: true}
