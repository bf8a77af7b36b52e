# The last value, with quantiles from past changes.
_target_: outbreaklab.models.baseline.Baseline
