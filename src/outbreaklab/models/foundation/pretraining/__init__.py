"""Pretraining one network on simulated and real epidemics of every kind."""
