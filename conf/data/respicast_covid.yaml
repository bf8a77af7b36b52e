# Weekly COVID-19 admissions in Europe from the RespiCast hub of ECDC and partners.
_target_: outbreaklab.hubs.source.PublishedHub
repository: european-modelling-hubs/RespiCast-Covid19
replay_revision: a2919a5e67a0eec6d4b1d3392397f690d251bbfc
checksums:
  tasks.json: 61a82feecc4d62c2ceef2c695162ffcb30be124274f0fa1a31cce86e0b6d287d
path: hubs/respicast-covid
target: hospital admissions
snapshots: [ERVISS]
first_snapshot: "2024-10-11"
models: [respicast-quantileBaseline, respicast-hubEnsemble]
