"""From the command line's words to a checked configuration."""

from typing import Any

Config = dict[str, Any]
"""A fully composed and resolved configuration, as plain containers."""
