# @package _global_
# Table 2 of Hussein et al. (2022), read as forecasts of the next day over the whole period.
defaults:
  - override /data: jordan
  - override /model: hybrid

protocol: the paper's table, as one-day forecasts
horizon: 1
model:
  segments: ["2021-12-31"]
cv: {start: "2020-06-17", stride: 1, refit_every: 60}
rivals:
  stf_5: {model: stf, window: 5}
  stf_10: {model: stf, window: 10}
  stf_15: {model: stf, window: 15}
  stf_20: {model: stf, window: 20}
  stf_25: {model: stf, window: 25}
  stf_30: {model: stf, window: 30}
  stf_35: {model: stf, window: 35}
  stf_40: {model: stf, window: 40}
  tdnn_paper: {}
analyses:
  - _target_: outbreaklab.api.analyses.published.Breakdown
    name: paper_table
    scores: [r2, rmse, mae]
    published:
      stf_5: {r2: 0.99, rmse: 0.62, mae: 0.37}
      stf_10: {r2: 0.98, rmse: 0.87, mae: 0.52}
      stf_15: {r2: 0.98, rmse: 1.04, mae: 0.65}
      stf_20: {r2: 0.97, rmse: 1.22, mae: 0.75}
      stf_25: {r2: 0.96, rmse: 1.47, mae: 0.88}
      stf_30: {r2: 0.94, rmse: 1.77, mae: 1.04}
      stf_35: {r2: 0.93, rmse: 2.07, mae: 1.19}
      stf_40: {r2: 0.90, rmse: 2.35, mae: 1.33}
      hybrid: {r2: 0.95, rmse: 1.89, mae: 1.09}
      tdnn_paper: {r2: 0.97, rmse: 1.15, mae: 0.74}
  - _target_: outbreaklab.papers.wave_outlook.SameDayFit
    windows: [5, 10, 15, 20, 25, 30, 35, 40]
