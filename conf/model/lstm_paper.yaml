# The LSTM as Chen et al. (2021) used it: three days of every variable in, all of them out.
_target_: outbreaklab.models.level_network.LevelNetwork
windows: [3]
joint: true
scaling: minmax
loss: huber
network:
  _target_: outbreaklab.models.lstm.LSTM
  hidden: 100
  depth: 1
  skip: false
  dropout: 0.0
  members: 1
  batch_size: 32
  weight_decay: 0.0
  validation: 0.0
  # 25 epochs of 3 updates, with the rate multiplied by 0.9 after each.
  steps: 75
  check_every: 3
  lr: 0.001
  schedule: steps
  lr_decay: 0.9

space:
  network.lr: {low: 0.0003, high: 0.03, log: true}
  network.hidden: {choices: [32, 100]}
