# neuralforecast's NHITS as a peer of the ensemble: the winner of 12 trials on FluSight 2023-24.
_target_: benchmarks.peers.NeuralForecast
kind: nhits
window: 16
hidden: 128
steps: 300
lr: 0.00053

space:
  window: {choices: [8, 16, 32, 52]}
  hidden: {choices: [64, 128, 256]}
  lr: {low: 0.0005, high: 0.01, log: true}
