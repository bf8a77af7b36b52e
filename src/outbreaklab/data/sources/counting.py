"""Reading a source's files on the executor's workers."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from outbreaklab.core import Dataset
from outbreaklab.data.sources.base import Source
from outbreaklab.data.sources.records import RecordFiles, Tally
from outbreaklab.errors import UserError
from outbreaklab.executor import Executor, Lost

Reader = Callable[[Path], Tally]

# Below this, starting local workers takes longer than reading.
_BYTES_WORTH_WORKERS = 30_000_000
_BYTES_PER_WAVE = 400_000_000


def load_on(executor: Executor, source: Source) -> Dataset:
    """Load any source. Workers count files of records, and send back only the counts."""
    if not isinstance(source, RecordFiles):
        return source.load()
    return source.load(lambda reader, files: _spread(executor, reader, files))


def _spread(executor: Executor, reader: Reader, files: Sequence[Path]) -> Iterator[Tally]:
    sizes = [path.stat().st_size for path in files]
    if executor.backend == "local" and not executor.workers and sum(sizes) < _BYTES_WORTH_WORKERS:
        yield from map(reader, files)
        return
    with executor.open(reader, len(files)) as pool:
        # Workers that cannot see this disk are sent the files, in waves that bound our memory.
        wave = len(files) if pool.shares_disk else max(1, _BYTES_PER_WAVE // (max(sizes) + 1))
        early: dict[int, Tally] = {}
        due = 0
        for start in range(0, len(files), wave):
            tasks = [
                (p, None if pool.shares_disk else p.read_bytes()) for p in files[start:][:wave]
            ]
            for index, tally in pool.map(_read, tasks):
                if isinstance(tally, Lost):
                    raise UserError(f"{tasks[index][0]} was not read: {tally.reason}. Split it.")
                early[start + index] = tally
                while due in early:
                    yield early.pop(due)
                    due += 1


def _read(reader: Reader, task: tuple[Path, bytes | None]) -> Tally:
    path, content = task
    if content is None:
        return reader(path)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, path.name).write_bytes(content)
        try:
            tally = reader(Path(folder, path.name))
        except UserError as error:
            raise UserError(str(error).replace(folder, str(path.parent))) from None
    notes = [note.replace(folder + os.sep, "") for note in tally.sheet.notes]
    return replace(tally, sheet=replace(tally.sheet, name=str(path), notes=notes))
