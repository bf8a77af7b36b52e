"""From a config to a job: its sources, models, folds and key."""
