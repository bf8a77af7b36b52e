# Ridge regression. Any scikit-learn estimator can be named like this.
_target_: sklearn.linear_model.Ridge
alpha: 10.0

space:
  alpha: {low: 0.01, high: 10000.0, log: true}
