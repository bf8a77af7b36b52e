# The long-term forecast: a damped periodic curve. Our reconstruction of the published model.
_target_: outbreaklab.models.curves.wave.LTF
# The days on which new variants start, such as ["2021-12-31"].
segments: []

space:
  error_origins: {low: 8, high: 200, log: true}
