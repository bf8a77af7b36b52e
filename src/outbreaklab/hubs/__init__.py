"""Hubverse hubs: their rules, rounds, target data and submissions."""
