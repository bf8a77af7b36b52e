"""The one error that users see without a traceback, and help in wording it."""

import re
import shlex
from collections.abc import Iterable


class UserError(Exception):
    """A fault in the user's input or config. The message names the place and the remedy."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def command_line(*words: object) -> str:
    """An outbreaklab command that can be pasted into a shell."""
    return shlex.join(["outbreaklab", *map(str, words)])


def described(error: Exception) -> str:
    """An error on one line."""
    text = " ".join(str(error).split())[:500]
    return text if isinstance(error, UserError) else f"{type(error).__name__}: {text}"


def without_password(address: str) -> str:
    return re.sub(r"(?<=password=)[^&\s]*", "", re.sub(r"//\S*@", "//", address))


def missing_extra(feature: str, extra: str) -> UserError:
    return UserError(
        f"{feature} is an extra. In the project's folder, run: pip install '.[{extra}]'"
    )


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
