"""From a config to a job, its key and its output folder; sweeps."""
