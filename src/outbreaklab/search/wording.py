"""Errors and database addresses as text that is fit to be shown and stored."""

import re

from outbreaklab.errors import UserError


def described(error: Exception) -> str:
    """An error on one line."""
    text = " ".join(str(error).split())[:500]
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"


def without_password(address: str) -> str:
    return re.sub(r"(?<=password=)[^&\s]*", "", re.sub(r"//\S*@", "//", address))
