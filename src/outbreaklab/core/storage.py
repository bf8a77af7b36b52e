"""Saving models and datasets as JSON and tensors, never as pickles. See docs/formats.md."""

import dataclasses
import datetime as dt
import importlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load_file
from safetensors.numpy import save as serialise

from outbreaklab.core import migrations
from outbreaklab.core.workspace import (
    import_from_workspace,
    importing_from,
    workspace_sources,
    write_files,
)
from outbreaklab.errors import UserError, listed
from outbreaklab.options import grouped

FORMAT_VERSION = 3
_STATE, _TENSORS, _CODE = "state.json", "tensors.safetensors", "code"
_PACKAGE = "outbreaklab"

# What estimators hold beyond the types that skops trusts by default.
_TRUSTED_PREFIXES = ("sklearn.", "xgboost.", "numpy.dtype", "numpy.random.", f"{_PACKAGE}.models.")


class Storable:
    """Marks a class whose attributes, other than those starting with `_`, are its whole state."""

    def imports(self) -> Iterable[str]:
        """The dotted names that it needs beyond its own class. Workspace code is saved with it."""
        return ()

    def restored(self) -> None:
        """Called once the state is loaded."""


def save(content: Any, folder: Path) -> None:
    """Save nested containers, arrays, frames, `Storable` objects and scikit-learn estimators."""
    folder.mkdir(parents=True, exist_ok=True)
    writer = _Writer(folder)
    state = {"format_version": FORMAT_VERSION, "content": writer.encode(content)}
    write_files(workspace_sources(writer.imports), folder / _CODE)
    # Written by Python, so that a full disk is an OSError like any other.
    (folder / _TENSORS).write_bytes(serialise(writer.tensors))
    (folder / _STATE).write_text(json.dumps(state), encoding="utf-8")


def load(folder: Path) -> Any:
    """Read back what `save` wrote."""
    if not (folder / _STATE).is_file():
        raise UserError(f"{folder} holds nothing saved by outbreaklab: {_STATE} is missing.")
    try:
        state = json.loads((folder / _STATE).read_bytes())
        version = int(state["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder / _STATE) from error
    if version > FORMAT_VERSION:
        raise UserError(
            f"{folder} has format version {version}, and this outbreaklab reads "
            f"up to {FORMAT_VERSION}. Upgrade outbreaklab."
        )
    import_from_workspace()
    with importing_from(folder / _CODE):
        return _Reader(folder, version).decode(state["content"])


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is missing or damaged. Restore it from a copy, or repeat the run.")


@cache
def _modules_by_class() -> dict[str, list[str]]:
    """Where each of our classes is defined now. Files name only the class, so it is free to move."""
    root, found = Path(__file__).parents[1], defaultdict(list)
    for path in root.rglob("*.py"):
        module = ".".join([_PACKAGE, *path.relative_to(root).with_suffix("").parts])
        for name in re.findall(r"^class (\w+)\(", path.read_text("utf-8"), re.MULTILINE):
            found[name].append(module)
    return found


def _untrusted(types: Iterable[str], code: Path) -> list[str]:
    """The types that belong to no library we know, nor to the user's code, nor to an estimator."""

    def is_trusted(name: str) -> bool:
        module, _, attribute = name.rpartition(".")
        file = Path(*module.split(".")).with_suffix(".py")
        if name.startswith(_TRUSTED_PREFIXES) or file.is_file() or (code / file).is_file():
            return True
        with suppress(ImportError):
            found = getattr(importlib.import_module(module), attribute, None)
            return isinstance(found, type) and hasattr(found, "get_params")
        return False

    return [name for name in types if not is_trusted(name)]


class _Writer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tensors: dict[str, np.ndarray] = {}
        self.files = 0
        self.imports: set[str] = set()

    def encode(self, value: Any) -> Any:
        match value:
            case np.ndarray() | np.generic():
                return self._array(value)
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.encode(item) for item in value]
            case tuple():
                return {"tuple": self.encode(list(value))}
            case dict():
                return {"dict": [self.encode(list(pair)) for pair in value.items()]}
            case dt.date():
                return {"date": value.isoformat()}
            case Path():
                return {"path": str(value)}
            case bytearray():
                return {"json": self._file("json", value)}
            case pd.DataFrame():
                return {"frame": self._file("parquet", value.to_parquet())}
            case Storable():
                state = {k: self.encode(v) for k, v in vars(value).items() if k[0] != "_"}
                self._needs(value.imports())
                return {"object": [self._name(type(value)), state]}
        if hasattr(value, "get_params"):
            return {"estimator": self._estimator(value)}
        raise UserError(
            f"Cannot save a {type(value).__qualname__} without a pickle. Keep a model's state in "
            "arrays, frames, plain values or scikit-learn estimators."
        )

    def _name(self, cls: type) -> str:
        """Our classes go by their own name, and others by their dotted one."""
        if cls.__module__.partition(".")[0] == _PACKAGE:
            return cls.__qualname__
        self._needs([name := f"{cls.__module__}.{cls.__qualname__}"])
        return name

    def _needs(self, names: Iterable[str]) -> None:
        for name in names:
            if name.startswith("__main__.") or "<" in name:
                raise UserError(
                    f"{name.rpartition('.')[2]} is defined in a notebook, a script or a function, so "
                    "nothing could import it again. Move it to a module, such as custom/mine.py."
                )
            self.imports.add(name)

    def _estimator(self, estimator: Any) -> str:
        import skops.io

        try:
            content = skops.io.dumps(estimator)
        except (TypeError, skops.io.exceptions.UnsupportedTypeException) as error:
            raise UserError(f"Cannot save {type(estimator).__name__}: {error}") from error
        self._needs(types := skops.io.get_untrusted_types(data=content))
        if refused := _untrusted(types, Path()):
            raise UserError(f"{type(estimator).__name__} holds unsafe types: {listed(refused)}.")
        return self._file("skops", content)

    def _array(self, value: np.ndarray | np.generic) -> Any:
        array = np.asarray(value)
        if array.dtype.kind in "OUT":
            return {"labels": array.tolist()}
        key = str(len(self.tensors))
        self.tensors[key] = np.array(
            array, "int64" if array.dtype.kind in "mM" else None, order="C"
        )
        return {"array": [key, array.dtype.name]}

    def _file(self, suffix: str, content: bytes | bytearray) -> str:
        self.files += 1
        name = f"part-{self.files}.{suffix}"
        (self.folder / name).write_bytes(content)
        return name


class _Reader:
    def __init__(self, folder: Path, version: int) -> None:
        self.folder, self.version = folder, version
        self.tensors = self._read(_TENSORS, load_file)

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return [self.decode(item) for item in value]
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"array": [key, dtype]}:
                return self.tensors[key].astype(dtype, copy=False)[()]
            case {"labels": labels}:
                return np.array(labels, dtype=object)[()]
            case {"date": text}:
                return dt.date.fromisoformat(text)
            case {"path": text}:
                return Path(text)
            case {"json": name}:
                return bytearray(self._read(name, Path.read_bytes))
            case {"frame": name}:
                return self._read(name, pd.read_parquet)
            case {"estimator": name}:
                return self._read(name, self._estimator)
            case {"object": [*names, state]}:
                return self._object(".".join(names), state)
        return value

    def _read(self, name: str, reader: Callable[[Path], Any]) -> Any:
        path = self.folder / Path(name).name
        try:
            return reader(path)
        except (OSError, ValueError, SafetensorError, BadZipFile) as error:
            raise _damaged(path) from error

    def _object(self, name: str, encoded: dict[str, Any]) -> Storable:
        state = {key: self.decode(item) for key, item in encoded.items()}
        if self.version == 1 and name.startswith(f"{_PACKAGE}."):
            name = name.rpartition(".")[2]
            name = migrations.RENAMED_CLASSES.get(name, name)
        return self._made(name, migrations.upgraded(name, state, self.version, self._made))

    def _made(self, name: str, state: dict[str, Any]) -> Storable:
        cls = self._class(name)
        if dataclasses.is_dataclass(cls):
            # An option that was added since takes its default.
            later = (own for own in dataclasses.fields(cls) if own.name not in state)
            state = grouped(cls, state)
            state |= {
                own.name: own.default_factory()
                for own in later
                if own.name not in state and callable(own.default_factory)
            }
        instance = object.__new__(cls)
        vars(instance).update(state)
        instance.restored()
        return instance

    def _class(self, name: str) -> type[Storable]:
        module, _, own = name.rpartition(".")
        for candidate in [module] if module else _modules_by_class().get(own, ()):
            try:
                cls = getattr(importlib.import_module(candidate), own)
            except (ImportError, AttributeError) as error:
                raise UserError(
                    f"{self.folder} holds a {name}, which cannot be imported: {error}."
                ) from error
            if isinstance(cls, type) and issubclass(cls, Storable):
                return cls
        raise UserError(f"{self.folder} names {name}, which is not a model or dataset.")

    def _estimator(self, path: Path) -> Any:
        import skops.io

        needed = skops.io.get_untrusted_types(file=path)
        if refused := _untrusted(needed, self.folder / _CODE):
            raise UserError(
                f"{path} holds types that outbreaklab does not trust: {listed(refused)}. "
                "If you trust the file, open it with skops.io.load."
            )
        return skops.io.load(path, trusted=needed)
