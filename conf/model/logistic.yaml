# Logistic regression, for tables of classes.
_target_: sklearn.linear_model.LogisticRegression
C: 1.0
max_iter: 1000

space:
  C: {low: 0.001, high: 100.0, log: true}
