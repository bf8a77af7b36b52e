# The value a year ago (weekly data) or a week ago (daily data).
_target_: outbreaklab.models.seasonal_naive.SeasonalNaive

space:
  error_origins: {low: 8, high: 100, log: true}
