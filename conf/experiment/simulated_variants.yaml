# @package _global_
# Transfer across the variants of a simulated epidemic. Small, and needs no download.
defaults:
  - override /data: simulated_variants
  - override /transfer: variants

transfer:
  order: [1, 2, 3, 4]
model:
  window: 4
  seasonal: false
  min_history: 2
  hidden: [32, 32]
  members: 2
  batch_size: 48
  steps: 200
cv: {min_history: 2, refit_every: 4}
parts:
  variant 2: {data: {variant: 2, end: "2023-04-29"}}
  variant 3: {data: {variant: 3, end: "2023-11-25"}}
  variant 4: {data: {variant: 4}}
analyses:
  - _target_: outbreaklab.papers.variant_gain.VariantGain
  - _target_: outbreaklab.explain.explanation.Explanation
