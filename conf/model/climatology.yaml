# Quantiles of the values at the same time of year in earlier years.
_target_: outbreaklab.models.climatology.Climatology

space:
  years: {low: 2, high: 20}
  days: {low: 0, high: 42}
