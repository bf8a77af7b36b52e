# Weekly US COVID-19 admissions from the CDC's CovidHub (Apache-2.0; forecasts CC BY 4.0).
_target_: outbreaklab.hubs.source.PublishedHub
repository: CDCgov/covid19-forecast-hub
replay_revision: 8641100a4d0c1899c4a96fd90d56eb676af33853
checksums:
  tasks.json: 94cbf8403749d4cad5c326f3bb826c2f1a193e42261c906c2c69329d5f967ce1
path: hubs/covidhub
target: wk inc covid hosp
totals: [US]
models: [CovidHub-baseline, CovidHub-ensemble]
