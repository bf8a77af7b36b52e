"""A file's cells before they are parsed, with the means to say where a fault is."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.errors import UserError, listed
from outbreaklab.files import unescaped


@lru_cache(4096)
def plain(name: str) -> str:
    """A column name without the differences of case and spacing that people introduce."""
    return re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFKC", name).casefold())


def _likeness(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


@dataclass(frozen=True)
class Sheet:
    """Cells under their headers, indexed by the row numbers that an editor shows.

    Args:
        separator: The field separator, or "" where the format has none.
        notes: What was skipped or reinterpreted while reading.
        unfiltered: The sheet before `data.filter` took rows from it.
    """

    name: str
    cells: pd.DataFrame
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    unfiltered: Sheet | None = None

    def __len__(self) -> int:
        return len(self.cells)

    def find(self, *names: str) -> str | None:
        """The header that matches the earliest of `names`, if any does."""
        for name in names:
            matches = [header for header in self.cells if header == name] or [
                header for header in self.cells if plain(header) == plain(name)
            ]
            if len(matches) > 1:
                raise UserError(f"{self.name} has two columns named {name!r}. Rename one.")
            if matches:
                return matches[0]
        return None

    def require(self, name: str, option: str | None = None) -> str:
        """The header that matches `name`, which the user can change through `option`."""
        header = self.find(name)
        if header is None:
            remedy = f" Name the right one with {option}=COLUMN." if option else ""
            raise UserError(
                f"{self.name} has no column {name!r}; it has {listed(self.cells, 20)}.{remedy}"
            )
        return header

    def distinct(self, header: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's code, and the distinct texts that the codes index: each is parsed once."""
        codes, values = pd.factorize(self.cells[header], use_na_sentinel=False)
        texts = pd.Series(values).astype("str").fillna("")
        return codes, (unescaped(texts) if self.separator else texts).str.strip()

    def labels(self, header: str) -> pd.Categorical:
        """A column of names or codes, exactly as written but for outer spaces."""
        codes, texts = self.distinct(header)
        merged, names = pd.factorize(texts.str.normalize("NFC"), sort=True)
        return pd.Categorical.from_codes(merged[codes], names)

    def names(self, header: str) -> pd.Categorical:
        """Like `labels`, but spellings that differ in case or by a full stop become the commonest of them."""
        labels = self.labels(header)
        spellings: dict[str, str] = {}
        for label in labels.value_counts().sort_values(ascending=False, kind="stable").index:
            spellings.setdefault(_likeness(label), label)
        merged, names = pd.factorize(labels.categories.map(lambda name: spellings[_likeness(name)]))
        return pd.Categorical.from_codes(merged[labels.codes], names)

    def take(self, keep: np.ndarray) -> Self:
        return self if keep.all() else replace(self, cells=self.cells[keep])

    @property
    def layout(self) -> tuple[object, ...]:
        """Equal for sheets that can be joined."""
        return self.separator, *self.cells.columns, *self.cells.dtypes

    @classmethod
    def joined(cls, sheets: Sequence[Self]) -> Self:
        """The rows of all, under the first one's name."""
        return replace(sheets[0], cells=pd.concat([sheet.cells for sheet in sheets]))

    def fault(self, header: str, faulty: np.ndarray, problem: str) -> UserError:
        """An error that quotes the first of the `faulty` rows."""
        first, count = int(faulty.argmax()), int(faulty.sum())
        cell = str(self.cells[header].iloc[first])[:60]
        others = f" ({count} rows in all)" if count > 1 else ""
        return UserError(
            f"{self.name}, row {self.cells.index[first]}, column {header!r}{others}: "
            f"{cell!r} {problem}"
        )
