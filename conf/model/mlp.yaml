# A multilayer perceptron, pooled over locations.
_target_: outbreaklab.models.mlp.MLP
hidden: [64, 64]
dropout: 0.0
lr: 0.003
weight_decay: 0.05
steps: 600
batch_size: 128
members: 4
