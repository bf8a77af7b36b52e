# Each experiment in conf/experiment that params.yaml and the list below name is a chain of stages.
vars:
  - experiments:
      - simulated
      - flusight_transfer
      - flusight_ensemble
      - covidhub_ensemble
      - respicast_ensemble
      - respicast_covid_ensemble
      - simulated_variants
      - variant_transfer
      - variant_transfer_paper
      - variant_ranking
      - variant_ranking_paper
      - hubei_lstm
      - hubei_lstm_paper
      - jordan_waves
      - jordan_waves_paper
      - daily_europe
      - search_comparison
      - three_layer
      - symptom_networks
      - symptom_networks_paper

stages:
  resolve:
    cmd: outbreaklab stage resolve
    deps: [conf, src/outbreaklab]
    params:
      - params.yaml:
    outs:
      - resolved: {cache: false}

  download:
    foreach: ${experiments}
    do:
      cmd: outbreaklab stage download ${item}
      deps: ["resolved/${item}.data.yaml"]
      outs: ["data/raw/${item}"]

  prepare:
    foreach: ${experiments}
    do:
      cmd: outbreaklab stage prepare ${item}
      deps: ["resolved/${item}.data.yaml", "data/raw/${item}", inputs, src/outbreaklab]
      outs: ["data/prepared/${item}"]

  run:
    foreach: ${experiments}
    do:
      cmd: outbreaklab stage run ${item}
      deps: ["resolved/${item}.yaml", "data/prepared/${item}", src/outbreaklab]
      outs:
        - experiments/${item}/output
        - experiments/${item}/tables: {cache: false}
        - experiments/${item}/metrics.json: {cache: false}
      metrics:
        - experiments/${item}/headline.json: {cache: false}

  # These five need data that cannot be downloaded: docs/results.md.
  weekly_questions:
    frozen: true
    cmd: python benchmarks/weekly_questions.py
    deps: [benchmarks/weekly_questions.py, src/outbreaklab]
    outs:
      - experiments/weekly_questions.csv: {cache: false}

  suites:
    frozen: true
    cmd: python -m benchmarks.suites
    deps: [benchmarks/suites.py, conf/suites, src/outbreaklab]
    outs:
      - experiments/suites.csv: {cache: false}
      - experiments/known_truth.csv: {cache: false}
      - experiments/known_seasons.csv: {cache: false}

  seasons:
    frozen: true
    cmd: python -m benchmarks.seasons
    deps: [benchmarks/seasons.py, src/outbreaklab]
    outs:
      - experiments/year_ahead.csv: {cache: false}
      - experiments/coverage.csv: {cache: false}

  decisions:
    frozen: true
    cmd: python -m benchmarks.decisions
    deps: [benchmarks/decisions.py, benchmarks/farrington.R, src/outbreaklab]
    outs:
      - experiments/alarms.csv: {cache: false}
      - experiments/bands.csv: {cache: false}

  libraries:
    frozen: true
    cmd: python -m benchmarks.libraries
    deps: [benchmarks/libraries.py, benchmarks/conf, src/outbreaklab]
    outs:
      - experiments/libraries.csv: {cache: false}

  # It needs a corpus that cannot be downloaded, and its weights are in git: docs/pretraining.md.
  pretrain:
    frozen: true
    cmd: scripts/pretrain
    deps: [scripts/pretrain, scripts/shipped_corpus.py, src/outbreaklab/models/foundation/pretraining]
    outs:
      - src/outbreaklab/models/foundation/weights: {cache: false}

  report:
    cmd: outbreaklab report from=experiments out=report
    deps: [experiments, src/outbreaklab]
    outs: [report]

plots:
  - Simulated epidemic:
      template: simple
      x: fold
      y:
        experiments/simulated/tables/by_fold.csv: [mlp, control, baseline]
      y_label: WIS
  - FluSight with transfer:
      template: simple
      x: fold
      y:
        experiments/flusight_transfer/tables/by_fold.csv: [mlp, control, baseline]
      y_label: WIS
