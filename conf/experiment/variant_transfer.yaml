# @package _global_
# Forecasts of each new variant, with and without a chain of the earlier ones.
defaults:
  - override /data: eu_variants
  - override /transfer: variants

repeats: 5
data:
  per_100k: true
  # Longer leads begin at a handful of cases, whose explosive growth ruins the control.
  lead_weeks: 2
model:
  window: 3
  dropout: 0.1
  validation: 0.0
  seasonal: false
  min_history: 2
  hidden: [32, 32]
  members: 1
  batch_size: 48
  steps: 200
  lateness: 1
cv:
  min_history: 2
  refit_every: 3
rivals:
  ridge: {}
  pooled:
    model: mlp
    window: ${model.window}
    seasonal: ${model.seasonal}
    min_history: ${model.min_history}
    hidden: ${model.hidden}
    members: ${model.members}
    batch_size: ${model.batch_size}
    lateness: ${model.lateness}
    dropout: ${model.dropout}
    validation: ${model.validation}
    steps: 600
    transfer: {pool: true}

# Each variant's origins run from its first onset to 18 weeks after its median one.
parts:
  Alpha: {data: {variant: Alpha}, cv: {start: "2020-12-27", end: "2021-05-23"}}
  Delta: {data: {variant: Delta}, cv: {start: "2021-05-09", end: "2021-10-24"}}
  BA.1: {data: {variant: BA.1}, cv: {start: "2021-12-12", end: "2022-05-01"}}
  BA.2: {data: {variant: BA.2}, cv: {start: "2022-01-02", end: "2022-06-12"}}
  BA.5: {data: {variant: BA.5}, cv: {start: "2022-05-01", end: "2022-10-09"}}
  BQ.1: {data: {variant: BQ.1}, cv: {start: "2022-10-02", end: "2023-03-05"}}
  XBB: {data: {variant: XBB}, cv: {start: "2022-11-06", end: "2023-05-21"}}

analyses:
  - _target_: outbreaklab.papers.variant_gain.VariantGain
  - _target_: outbreaklab.explain.explanation.Explanation
