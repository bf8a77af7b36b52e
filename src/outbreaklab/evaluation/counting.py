"""Reading a source's files on the executor's workers."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from outbreaklab.data import Dataset
from outbreaklab.data.sources.base import Source
from outbreaklab.data.sources.records import RecordFiles, Tally
from outbreaklab.errors import UserError
from outbreaklab.executor import Executor, Lost

# Below this, starting local workers takes longer than reading.
_BYTES_WORTH_WORKERS = 30_000_000


def load_on(executor: Executor, source: Source) -> Dataset:
    """Load any source. Workers count files of records, and send back only the counts."""
    if not isinstance(source, RecordFiles):
        return source.load()

    def spread(reader: Callable[[Path], Tally], files: Sequence[Path]) -> Iterator[Tally]:
        size = sum(path.stat().st_size for path in files)
        if executor.backend == "local" and not executor.workers and size < _BYTES_WORTH_WORKERS:
            yield from map(reader, files)
            return
        with executor.open(reader, len(files)) as pool:
            early: dict[int, Tally] = {}
            due = 0
            for index, tally in pool.map(_read, files):
                if isinstance(tally, Lost):
                    raise UserError(f"{files[index]} was not read: {tally.reason}. Split the file.")
                early[index] = tally
                while due in early:
                    yield early.pop(due)
                    due += 1

    return source.load(spread)


def _read(reader: Callable[[Path], Tally], path: Path) -> Tally:
    return reader(path)
