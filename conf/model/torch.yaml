# Your own torch.nn.Module, pooled over locations: model.network._target_=custom.tcn.TCN.
_target_: outbreaklab.models.torch_module.TorchForecaster
network:
  _target_: ???
lr: 0.003
weight_decay: 0.05
steps: 600
batch_size: 128
members: 2

space:
  lr: {low: 0.0003, high: 0.02, log: true}
  weight_decay: {low: 0.001, high: 1.0, log: true}
