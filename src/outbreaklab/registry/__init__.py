"""Registered models: promotion, and what differs between two results."""
