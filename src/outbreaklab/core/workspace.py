"""The user's own modules, which other machines lack and on which stored results depend."""

import ast
import hashlib
import importlib
import importlib.util
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

Sources = dict[str, bytes]
"""The content of Python files by their path within the workspace."""


def import_from_workspace() -> None:
    """Let modules in the working directory be found, after every installed one."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def workspace_sources(names: Iterable[str]) -> Sources:
    """The files in the working directory that dotted `names` lead to, and all that those import."""
    sources: Sources = {}
    waiting = list(names)
    while waiting:
        for path in _files_along(waiting.pop()):
            if path.as_posix() not in sources:
                sources[path.as_posix()] = path.read_bytes()
                waiting += _imported_by(path)
    return dict(sorted(sources.items()))


def source_digests(names: Iterable[str]) -> dict[str, str]:
    return {path: hashlib.sha256(own).hexdigest() for path, own in workspace_sources(names).items()}


def _files_along(name: str) -> Iterator[Path]:
    parts = name.split(".")
    if not all(part.isidentifier() for part in parts):
        return
    for depth in range(1, len(parts) + 1):
        stem = Path(*parts[:depth])
        yield from filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py")))


def _imported_by(path: Path) -> Iterator[str]:
    """Read from the source, so that imports inside functions count before they have run."""
    package = ".".join(path.parent.parts)
    # Importing the file reports such faults better.
    with suppress(SyntaxError, ImportError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def write_files(sources: Sources, folder: Path) -> None:
    for path, source in sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(source)


def install_sources(sources: Sources) -> None:
    """Make another machine's `workspace_sources` importable here."""
    if sources:
        folder = Path(tempfile.mkdtemp(prefix="outbreaklab-modules-"))
        write_files(sources, folder)
        sys.path.insert(0, str(folder))


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """For a while, import the modules in `folder` in place of any others of the same names.

    A saved model so runs the code that it was fitted with, and the workspace keeps its own.
    """
    tops = {path.stem for path in folder.glob("*")}

    def withdrawn() -> dict:
        names = [name for name in sys.modules if name.partition(".")[0] in tops]
        return {name: sys.modules.pop(name) for name in names}

    place, before, writes = str(folder.resolve()), withdrawn(), sys.dont_write_bytecode
    sys.path.insert(0, place)
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = writes
        withdrawn()
        sys.modules.update(before)
        sys.path.remove(place)
        if tops and place not in sys.path:
            # For imports inside functions, which run later.
            import_from_workspace()
            sys.path.append(place)
