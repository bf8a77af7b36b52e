# A hill-climbed network whose probability tables come from small neural networks.
_target_: outbreaklab.tables.bayes.model.BayesianNetwork
structure: hill_climb
score: bic
max_parents: 3
prior: 5.0
bins: 4
neural:
  _target_: outbreaklab.tables.bayes.neural.NeuralTables
  hidden: [16]
  members: 5
  steps: 200

space:
  prior: {low: 0.5, high: 100.0, log: true}
  score: {choices: [bic, k2]}
