# A blend of stf and ltf, weighted by their past errors. Our reconstruction of the published model.
_target_: outbreaklab.models.curves.hybrid.Hybrid
window: null
segments: []

space:
  window: {low: 3, high: 40}
  memory: {low: 30, high: 300, log: true}
