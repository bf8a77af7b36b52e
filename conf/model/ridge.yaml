# Ridge regression. Any scikit-learn estimator can be named like this.
_target_: sklearn.linear_model.Ridge
alpha: 10.0
