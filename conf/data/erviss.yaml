# Weekly shares of SARS-CoV-2 variants in the EU/EEA since 2021, from ECDC's ERVISS (EUPL 1.2).
defaults:
  - /lineages@lineages: sars_cov_2
  - _self_

_target_: outbreaklab.data.sources.variants.VariantShares
reports:
  url: https://raw.githubusercontent.com/EU-ECDC/Respiratory_viruses_weekly_data/ce60e355cd462dbc12703855dc9f56364c743395/data/variants.csv
  newest_url: https://raw.githubusercontent.com/EU-ECDC/Respiratory_viruses_weekly_data/main/data/variants.csv
  path: ecdc/erviss-variants.csv
  sha256: 14960913cd7bff47c1245fabb6611006054f4938de2c1d408f1543357e4e5722
lineages:
  Earlier: []
  Other: []
