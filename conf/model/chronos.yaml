# Amazon's pretrained Chronos-2, zero-shot. Needs the `pretrained` extra, and downloads its weights.
_target_: outbreaklab.models.pretrained.Chronos
weights: amazon/chronos-2
context: 160

space:
  context: {low: 32, high: 512, log: true}
