# Our reading of the TDNN of Hussein et al. (2022): one series, with its delays chosen on past data.
_target_: outbreaklab.models.level_network.LevelNetwork
windows: [3, 7, 14]
joint: false
scaling: standard
loss: mse
network:
  _target_: outbreaklab.models.tdnn.TDNN
  hidden: 10
  members: 5
  batch_size: 64
  lr: 0.02
  steps: 600
  l2: 0.001
  weight_decay: 0.0
  validation: 0.0

space:
  network.l2: {low: 0.00001, high: 0.01, log: true}
  network.hidden: {choices: [5, 10, 20]}
