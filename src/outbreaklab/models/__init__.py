"""Forecasters. Each imports its heavy libraries only when it is fitted."""
