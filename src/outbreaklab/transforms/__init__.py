"""What is done to a panel before a model sees it: increments, covariates, scaling and features."""
