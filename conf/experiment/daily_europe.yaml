# @package _global_
# Daily COVID-19 cases in the 30 EU/EEA countries, up to 14 days ahead.
defaults:
  - override /data: jhu
  - override /model: lstm

data:
  end: "2022-02-13"
  locations: [Austria, Belgium, Bulgaria, Croatia, Cyprus, Czechia, Denmark, Estonia, Finland,
    France, Germany, Greece, Hungary, Iceland, Ireland, Italy, Latvia, Liechtenstein, Lithuania,
    Luxembourg, Malta, Netherlands, Norway, Poland, Portugal, Romania, Slovakia, Slovenia, Spain,
    Sweden]
horizon: 14
cv: {start: "2020-07-05", end: "2022-01-30", stride: 7, refit_every: 8}
rivals: [seasonal_naive, stf, hybrid, mlp, xgboost, tdnn]
