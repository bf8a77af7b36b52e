# A time-delay network with one tanh layer, pooled over locations.
_target_: outbreaklab.models.tdnn.TDNN
hidden: 24
window: null
lr: 0.005
steps: 600
members: 4

space:
  lr: {low: 0.001, high: 0.03, log: true}
  hidden: {choices: [10, 24, 48]}
  window: {choices: [3, 7, 14]}
  weight_decay: {low: 0.001, high: 1.0, log: true}
