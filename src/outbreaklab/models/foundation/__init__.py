"""The pretrained forecaster, and the weights that ship with it."""
