# The hyena-seagull hybrid, which favours the middle of each range.
defaults:
  - default
  - _self_

sampler: shsoa
