"""The user's own modules, which other machines lack and on which stored results depend."""

import hashlib
import sys
import tempfile
from pathlib import Path


def workspace_modules() -> dict[str, bytes]:
    """The source of the modules that were imported from the working directory, by path."""
    root, sources = Path.cwd(), {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.startswith(str(root)) and file.endswith(".py"):
            path = name.replace(".", "/") + (
                "/__init__.py" if file.endswith("__init__.py") else ".py"
            )
            if root / path == Path(file) and Path(file).is_file():
                sources[path] = Path(file).read_bytes()
    return dict(sorted(sources.items()))


def install_modules(sources: dict[str, bytes]) -> None:
    """Make another machine's `workspace_modules` importable here."""
    if not sources:
        return
    root = Path(tempfile.mkdtemp(prefix="outbreaklab-modules-"))
    for path, source in sources.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(source)
    sys.path.insert(0, str(root))


def code_fingerprint() -> str:
    """Changes whenever outbreaklab's code or the workspace's does."""
    own = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(b"".join([*own, *workspace_modules().values()])).hexdigest()
