# Indicators per person for each EU/EEA country, over the weeks in which each variant dominated.
defaults:
  - /files@reports: ecdc
  - /files@indicators: owid
  - /lineages@lineages: five_variants
  - /rank@_global_.rank: variants
  - _self_

_target_: outbreaklab.data.sources.variant_table.VariantTable
order: [Alpha, Beta, Gamma, Delta, Omicron]
variant: null
as_published: false
end: "2023-11-19"
