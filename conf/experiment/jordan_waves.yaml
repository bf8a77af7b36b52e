# @package _global_
# Jordan's test positivity up to 28 days ahead, with every model refitted at every origin.
defaults:
  - override /data: jordan
  - override /model: hybrid

horizon: 28
model:
  segments: ["2021-12-31"]
cv: {start: "2020-09-13", stride: 7, refit_every: 1}
rivals:
  seasonal_naive: {}
  stf: {}
  ltf: {segments: "${model.segments}"}
  tdnn: {members: 2, steps: 300, batch_size: 64}
analyses:
  - _target_: outbreaklab.api.analyses.published.Breakdown
    name: errors_by_period
    by: [period, horizon]
    scores: [mae, rmse]
    horizons: [1, 7, 14, 28]
    split: "2021-12-31"
  - _target_: outbreaklab.papers.wave_outlook.Waves
    segments: ${model.segments}
