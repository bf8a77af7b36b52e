"""The datasets and the code that a job used, as its record names them."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from outbreaklab.data.sources.base import Source
from outbreaklab.jobs.job import Job


def datasets_of(job: Job) -> list[dict[str, Any]]:
    """Those that it has loaded: its own, and its donors."""
    own = [
        {"name": job.source.name, "context": "training", "digest": dataset.fingerprint()}
        | _file_of(job.source)
        for source, dataset in job.datasets.loaded.items()
        if source == repr(job.source)
    ]
    donors = job.donor_hashes().items() if own else ()
    return own + [{"name": name, "context": "donor", "digest": digest} for name, digest in donors]


def _file_of(source: Source) -> dict[str, str]:
    files = [part.expanduser() for part in source.parts() if isinstance(part, Path)]
    if len(files) != 1 or not files[0].is_file():
        return {}
    status = files[0].stat()
    return {
        "name": files[0].name,
        "path": files[0].as_posix(),
        "dvc_hash": _md5(files[0].resolve(), status.st_size, status.st_mtime_ns),
    }


@lru_cache(maxsize=16)
def _md5(path: Path, *stamp: int) -> str:
    """The hash by which DVC 3 knows a file. `stamp` only keys the cache, for the runs of a sweep."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
