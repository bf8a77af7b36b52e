# An encoder-decoder LSTM, pooled over locations. depth: 2 is E2D2, and cell: gru a GRU.
_target_: outbreaklab.models.lstm.LSTM
cell: lstm
hidden: 16
depth: 1
window: null
lr: 0.01
dropout: 0.1
weight_decay: 1.0
steps: 500
batch_size: 64
members: 4

space:
  lr: {low: 0.001, high: 0.03, log: true}
  hidden: {choices: [16, 32, 64]}
  cell: {choices: [lstm, gru]}
  weight_decay: {low: 0.001, high: 3.0, log: true}
