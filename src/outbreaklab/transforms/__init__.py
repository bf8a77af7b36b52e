"""What is done to a panel before a model sees it: increments, repairs, scaling and features."""
