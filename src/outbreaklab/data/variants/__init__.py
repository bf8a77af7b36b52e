"""Variant reports and country indicators, by country and ISO week."""
