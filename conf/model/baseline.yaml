# The last value, with quantiles from past changes.
_target_: outbreaklab.models.baseline.Baseline

space:
  window: {low: 4, high: 200, log: true}
