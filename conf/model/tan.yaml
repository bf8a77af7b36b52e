# Tree-augmented naive Bayes for tables.
_target_: outbreaklab.tables.bayes.model.BayesianNetwork
structure: tan
prior: 5.0
bins: 4

space:
  prior: {low: 0.5, high: 100.0, log: true}
