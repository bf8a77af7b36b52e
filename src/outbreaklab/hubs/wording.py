"""The reader's messages, for files that are read without the options of `data=csv`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from outbreaklab.errors import UserError

_LAST_SENTENCE_WITH_OPTION = re.compile(
    r"(?<=\.) [A-Z](?:(?!\. [A-Z]).)*data\.(date_format|decimal|encoding|frequency|header_row|location).*"
)


@contextmanager
def with_remedy(remedy: str) -> Iterator[None]:
    """Give `remedy` in place of advice to set an option that hubs do not have."""
    try:
        yield
    except UserError as error:
        message, replaced = _LAST_SENTENCE_WITH_OPTION.subn(f" {remedy}", str(error))
        if not replaced:
            raise
        raise UserError(message) from error
