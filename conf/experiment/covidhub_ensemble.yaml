# @package _global_
# CovidHub 2024-25 replayed with the ensemble, beside the hub's own.
defaults:
  - override /data: covidhub
  - override /model: ensemble
data:
  revision: ${data.replay_revision}
  until: "2025-09-30"
score:
  models: ${data.models}
  reference: CovidHub-ensemble
analyses:
  - _target_: outbreaklab.api.analyses.hub.BesideHub
