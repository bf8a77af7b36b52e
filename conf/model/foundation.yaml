# Networks pretrained on simulated and real epidemics. They ship with the package, and need no fit.
_target_: outbreaklab.models.foundation.forecaster.Foundation
weights: null

# These apply only with a transfer, such as transfer=pretrained.
space:
  steps: {low: 50, high: 1000, log: true}
  lr: {low: 0.00005, high: 0.002, log: true}
