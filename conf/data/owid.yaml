# Weekly COVID-19 cases by country from Our World in Data (CC BY 4.0).
defaults:
  - /files@indicators: owid
  - _self_

_target_: outbreaklab.data.sources.owid.Owid
