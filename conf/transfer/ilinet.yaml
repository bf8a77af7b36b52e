# Pretrain on ILINet's ordinary seasons.
defaults:
  - /data@donors.ilinet: ilinet
  - _self_

donors:
  ilinet:
    pandemics: false
    floor: 0.8
steps: 2000
