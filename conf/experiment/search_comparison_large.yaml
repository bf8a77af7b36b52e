# @package _global_
# Every method on every suite, with full-sized models. It takes many hours of processor time.
defaults:
  - override /data: flusight

command: compare
data:
  revision: ${data.replay_revision}
  until: "2025-09-30"
cv:
  refit_every: 12

search:
  methods: [tpe, cmaes, gp, random, shsoa, shsoa_unbiased, sho, soa, pso, cso]

compare:
  functions: {names: [sphere, rastrigin, ackley, rosenbrock], dimensions: 10, evaluations: 1000}
  selection: {evaluations: 300, seeds: 10}
  tuning: {models: [svr, xgboost, mlp], evaluations: 100, seeds: 10}
