# A Bayesian network for tables, found by hill climbing on the BIC or K2 score.
_target_: outbreaklab.tables.bayes.model.BayesianNetwork
structure: hill_climb
score: bic
max_parents: 3
prior: 5.0
bins: 4

space:
  prior: {low: 0.5, high: 100.0, log: true}
  score: {choices: [bic, k2]}
