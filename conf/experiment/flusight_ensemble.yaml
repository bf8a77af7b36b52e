# @package _global_
# FluSight 2023-24 and 2024-25 replayed with the ensemble, beside the hub's own.
defaults:
  - override /data: flusight
  - override /model: ensemble
data:
  revision: ${data.replay_revision}
  until: "2025-09-30"
score:
  models: ${data.models}
  reference: FluSight-ensemble
analyses:
  - _target_: outbreaklab.api.analyses.hub.BesideHub
