# The baseline from the nowcast: the fair yardstick where reports come late.
_target_: outbreaklab.models.baseline.NowcastBaseline

space:
  window: {low: 4, high: 200, log: true}
