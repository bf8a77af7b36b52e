"""Writing results so that no reader meets a half-written file or a live formula."""

import json
import math
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

MANIFEST = ".written.json"


def write_csv(frame: pd.DataFrame, path: Path, *, digits: int | None = 8) -> None:
    """Write a table in which text that a spreadsheet would run as a formula gets a leading `'`."""
    frame = frame.copy().rename(columns=_inert)
    for name in frame.select_dtypes(["str", "object", "category"]):
        codes, texts = pd.factorize(frame[name], use_na_sentinel=False)
        frame[name] = pd.Series([_inert(text) for text in texts], dtype=object).to_numpy()[codes]
    for name in frame.select_dtypes("float") if digits else ():
        # Rounded as numbers: a float format would print a million as 1e+06.
        frame[name] = frame[name].map(lambda value: float(f"{value:.{digits}g}"))
    frame.to_csv(path, index=False, lineterminator="\n")


def _inert(cell: Any) -> Any:
    if not (isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))):
        return cell
    return f"'{cell}"


def write_json(content: Mapping[str, Any], path: Path) -> None:
    """Write strict JSON: an undefined number at the top level becomes null."""
    defined = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in content.items()
    }
    text = json.dumps(defined, indent=2, ensure_ascii=False, default=str)
    path.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def written(folder: Path) -> list[str]:
    """The entries of `folder` that its last finished command wrote; none if it did not finish."""
    manifest = folder / MANIFEST
    names = read_json(manifest)["names"] if manifest.is_file() else []
    return [name for name in names if name == Path(name).name and name not in ("", "..")]


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose content replaces the earlier results in `folder` on success.

    The user's other files stay. The manifest is written last, so it marks a whole result.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as name:
        scratch = Path(name)
        yield scratch
        names = sorted(path.name for path in scratch.iterdir())
        write_json({"names": names}, scratch / MANIFEST)
        with FileLock(folder / ".lock"):
            earlier = written(folder)
            _remove(folder / MANIFEST)
            for stale in earlier:
                _remove(folder / stale)
            for entry in [*names, MANIFEST]:
                _move(scratch / entry, folder / entry)


def _move(source: Path, destination: Path) -> None:
    if source.is_dir() and destination.is_dir():
        for entry in source.iterdir():
            _move(entry, destination / entry.name)
    else:
        source.replace(destination)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
