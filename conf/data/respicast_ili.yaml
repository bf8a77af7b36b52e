# Weekly ILI per 100,000 in Europe from the RespiCast hub of ECDC and partners (forecasts CC BY 4.0).
_target_: outbreaklab.hubs.source.PublishedHub
repository: european-modelling-hubs/RespiCast-SyndromicIndicators
replay_revision: 5828f3d649deb55e4d91e7ecb35d81e95854bc09
checksums:
  tasks.json: 164dd5726bd646dc2668afa87d92e733af230dcb78b436c090c82231accb830a
path: hubs/respicast-ili
target: ILI incidence
snapshots: [ERVISS, FluID]
first_snapshot: "2024-10-11"
models: [respicast-quantileBaseline, respicast-hubEnsemble]
