# The short-term forecast: a line through the last 14 days or 4 weeks.
_target_: outbreaklab.models.curves.trend.STF
window: null

space:
  window: {low: 3, high: 40}
