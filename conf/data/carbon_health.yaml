# Carbon Health and Braid Health's COVID-19 test records (CC BY-NC-SA 4.0: non-commercial use only).
defaults:
  - /severity@rule: safe
  - _self_

_target_: outbreaklab.data.sources.carbon_health.CarbonHealth
cohort: symptoms
