# Naive Bayes for tables: the target is every column's only parent.
_target_: outbreaklab.tables.bayes.model.BayesianNetwork
structure: naive
prior: 5.0
bins: 4

space:
  prior: {low: 0.5, high: 100.0, log: true}
