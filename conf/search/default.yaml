# Tree-structured Parzen estimator.
trials: 50
