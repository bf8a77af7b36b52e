# @package _global_
# RespiCast COVID-19 2024-25 replayed with the ensemble, beside the hub's own.
defaults:
  - override /data: respicast_covid
  - override /model: ensemble
data:
  revision: ${data.replay_revision}
  until: "2025-09-30"
score:
  models: ${data.models}
  reference: respicast-hubEnsemble
analyses:
  - _target_: outbreaklab.api.analyses.hub.BesideHub
