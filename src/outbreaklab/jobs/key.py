"""The one key of a piece of work: its options, the content of all its data, and its code."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from outbreaklab.core import Dataset
from outbreaklab.core.build import targets_in
from outbreaklab.core.migrations import as_format_1
from outbreaklab.core.workspace import workspace_sources

ROUNDS, OWN_CODE = "the hub's rounds or the suppressed counts", "your own code"
WEIGHTS = "the pretrained weights"


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=repr).encode()).hexdigest()


@dataclass(frozen=True)
class Key:
    """Digests of all that a result depends on, by the names that a user knows them by."""

    parts: dict[str, str]

    @classmethod
    def of(cls, options: dict[str, Any], datasets: Sequence[Dataset], configs: Any) -> Self:
        """`configs` name the code that runs, of which the workspace's own is read."""
        values, whole = zip(
            *((own.values_fingerprint(), own.fingerprint()) for own in datasets), strict=True
        )
        parts = {"the data": values} | as_format_1(options)
        if whole != values:
            parts[ROUNDS] = whole
        if sources := workspace_sources(targets_in(configs)):
            parts[OWN_CODE] = sources
        if weights := list(_weight_files(configs)):
            parts[WEIGHTS] = [hashlib.sha256(path.read_bytes()).hexdigest() for path in weights]
        return cls({name: digest(part) for name, part in parts.items()})

    def digest(self, *without: str) -> str:
        """Names the work, and so its default folder. An upgrade of outbreaklab leaves it as it is."""
        return digest({name: part for name, part in self.parts.items() if name not in without})

    def stamp(self) -> str:
        """Equal only where a stored result is still current, so it also covers outbreaklab itself."""
        return digest([self.digest(), _package_digest()])


def _weight_files(config: Any) -> Iterator[Path]:
    """The files that any option `weights` names, directly or by their folder."""
    for name, value in config.items() if isinstance(config, dict) else ():
        if name == "weights" and isinstance(value, str):
            path = Path(value).expanduser()
            yield from [path] if path.is_file() else sorted(path.glob("*.safetensors"))
        yield from _weight_files(value)


@cache
def _package_digest() -> str:
    root = Path(__file__).parents[1]
    files = sorted(path for pattern in ("*.py", "*.safetensors") for path in root.rglob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
