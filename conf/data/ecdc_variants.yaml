# Weekly shares of SARS-CoV-2 variants in the EU/EEA, 2020 to 2023 (ECDC and GISAID).
defaults:
  - /files@reports: ecdc
  - /lineages@lineages: sars_cov_2
  - _self_

_target_: outbreaklab.data.sources.variants.VariantShares
