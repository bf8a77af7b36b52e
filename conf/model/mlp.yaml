# A multilayer perceptron, pooled over locations.
_target_: outbreaklab.models.mlp.MLP
hidden: [64, 64]
dropout: 0.0
lr: 0.003
weight_decay: 0.05
steps: 600
batch_size: 128
members: 4

space:
  lr: {low: 0.0003, high: 0.02, log: true}
  weight_decay: {low: 0.001, high: 1.0, log: true}
  dropout: {low: 0.0, high: 0.4}
  hidden: {choices: [[32], [64, 64], [128, 64]]}
