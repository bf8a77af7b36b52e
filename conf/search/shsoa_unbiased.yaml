# The hyena-seagull hybrid without its pull towards the middle.
defaults:
  - default
  - _self_

sampler: shsoa_unbiased
