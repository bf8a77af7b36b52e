"""Darts and neuralforecast models as forecasters. A guide is in docs/adding-a-model.md."""
