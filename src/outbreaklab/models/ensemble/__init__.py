"""The default forecaster, and its parts, each of which works with any forecaster."""
