# Each experiment in conf/experiment that params.yaml and the list below name is a chain of stages.
vars:
  - experiments:
      - first

stages:
  resolve:
    cmd: outbreaklab stage resolve
    deps: [conf, custom]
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
      deps: ["resolved/${item}.data.yaml", "data/raw/${item}", inputs]
      outs: ["data/prepared/${item}"]

  run:
    foreach: ${experiments}
    do:
      cmd: outbreaklab stage run ${item}
      deps: ["resolved/${item}.yaml", "data/prepared/${item}", custom]
      outs:
        - experiments/${item}/output
        - experiments/${item}/tables: {cache: false}
        - experiments/${item}/metrics.json: {cache: false}
      metrics:
        - experiments/${item}/headline.json: {cache: false}

  report:
    cmd: outbreaklab report from=experiments out=report
    deps: [experiments]
    outs: [report]

plots:
  - First experiment:
      template: simple
      x: fold
      y:
        experiments/first/tables/by_fold.csv: [model, baseline]
