"""Mapping work over local processes or a Ray cluster."""
