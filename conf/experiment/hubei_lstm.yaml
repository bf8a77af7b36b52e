# @package _global_
# Hubei's ten variables from rolling origins through growth, peak and decline.
defaults:
  - override /data: hubei
  - override /model: lstm

repeats: 5
horizon: 3
model: {window: 7, hidden: 16, members: 1, steps: 200, lateness: 0}
cv: {start: "2020-02-01", stride: 1, refit_every: 7}
rivals:
  seasonal_naive: {}
  e1d1: {model: lstm_paper, network: {hidden: 32, lr: 0.01}}
  e1d1_univariate: {model: lstm_paper, joint: false, network: {hidden: 32, lr: 0.01}}
analyses:
  - _target_: outbreaklab.api.analyses.published.Breakdown
    name: mae_by_target_and_horizon
    by: [target, horizon]
