# Pretrain on simulated epidemics of many diseases.
defaults:
  - /data@donors.simulated: simulated
  - _self_

donors:
  simulated:
    seed: 1000
    worlds: 24
    regions: 5
    variants: 6
    length: 312
    revisions: false
    # Long before any real origin, so that cutting donors at the origin keeps all of it.
    last_date: "1989-12-30"
steps: 2000
