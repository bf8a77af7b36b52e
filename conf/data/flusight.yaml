# Weekly US influenza admissions from the CDC's FluSight hub (MIT; forecasts CC BY 4.0).
_target_: outbreaklab.hubs.source.PublishedHub
repository: cdcepi/FluSight-forecast-hub
replay_revision: 92469693f9114523f877d69edd5b9d084e7218ad
checksums:
  tasks.json: 9b248d5d9a3b0a84333b6ef42a9e25fc0cb9bcd14ba237bce59c2017cf204f6b
path: hubs/flusight
target: wk inc flu hosp
totals: [US]
models: [FluSight-baseline, FluSight-ensemble, UMass-flusion, PSI-PROF]
