"""The one error that users see without a traceback, and help in wording it."""

from collections.abc import Iterable


class UserError(Exception):
    """A fault in the user's input or config. The message names the place and the remedy."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
