# The regression network of Salehi Amiri et al. (2024), for tables.
_target_: outbreaklab.tables.models.NetworkModel
loss: mae
scale_target: false
network:
  _target_: outbreaklab.models.mlp.MLP
  hidden: [128, 64, 32, 16]
  dropout: [0.6, 0.6, 0.3, 0.3]
  activation: relu
  lr: 0.001
  schedule: steps
  weight_decay: 0.0
  l2: 0.0001
  members: 1
  # The paper's batch of 32 holds all 18 fitted rows, so an update is an epoch.
  batch_size: 18
  steps: 300
  validation: 0.3
  validate_on: tail
  check_every: 1
  patience: 150

space:
  network.lr: {low: 0.0003, high: 0.03, log: true}
  network.l2: {low: 0.000001, high: 0.01, log: true}
