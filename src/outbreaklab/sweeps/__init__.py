"""Many jobs as one piece of work: sweeps, and the stages of a DVC pipeline."""
