# Weekly COVID-19 cases by variant in the EU/EEA (ECDC, GISAID and Our World in Data).
defaults:
  - /files@reports: ecdc
  - /files@indicators: owid
  - /lineages@lineages: sars_cov_2
  - _self_

_target_: outbreaklab.data.sources.variants.VariantCases
variant: []
signals: [share, all_cases, positive_rate, stringency_index]
end: "2023-06-25"
