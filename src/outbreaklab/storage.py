"""Saving models and datasets as JSON and tensors, never as pickles. See docs/formats.md."""

import datetime as dt
import importlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file
from safetensors.numpy import save as serialise

from outbreaklab.errors import UserError, listed

FORMAT_VERSION = 1
_STATE, _TENSORS = "state.json", "tensors.safetensors"

# What scikit-learn's own estimators hold beyond the types that skops trusts by default.
_TRUSTED_TYPES = frozenset(
    {
        "numpy.dtype",
        "sklearn.tree._tree.Tree",
        "sklearn.neighbors._kd_tree.KDTree",
        "sklearn.neighbors._ball_tree.BallTree",
        "sklearn.metrics._dist_metrics.EuclideanDistance64",
        "sklearn.metrics._dist_metrics.ManhattanDistance64",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "xgboost.core.Booster",
        "xgboost.sklearn.XGBClassifier",
        "xgboost.sklearn.XGBRegressor",
    }
)


class Storable:
    """Marks a class whose attributes, other than those starting with `_`, are its whole state."""


def save(content: Any, folder: Path) -> None:
    """Save nested containers, arrays, frames, `Storable` objects and scikit-learn estimators."""
    folder.mkdir(parents=True, exist_ok=True)
    writer = _Writer(folder)
    state = {"format_version": FORMAT_VERSION, "content": writer.encode(content)}
    # Written by Python, so that a full disk is an OSError like any other.
    (folder / _TENSORS).write_bytes(serialise(writer.tensors))
    (folder / _STATE).write_text(json.dumps(state), encoding="utf-8")


def load(folder: Path) -> Any:
    """Read back what `save` wrote."""
    if not (folder / _STATE).is_file():
        raise UserError(f"{folder} holds nothing saved by outbreaklab: {_STATE} is missing.")
    state = json.loads((folder / _STATE).read_bytes())
    if state["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{folder} has format version {state['format_version']}, and this outbreaklab reads "
            f"up to {FORMAT_VERSION}. Upgrade outbreaklab."
        )
    return _Reader(folder).decode(state["content"])


class _Writer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tensors: dict[str, np.ndarray] = {}
        self.files = 0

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
                return {"object": [type(value).__module__, type(value).__qualname__, state]}
        if hasattr(value, "get_params"):
            import skops.io

            return {"estimator": self._file("skops", skops.io.dumps(value))}
        raise UserError(
            f"Cannot save a {type(value).__qualname__} without a pickle. Keep a model's state in "
            "arrays, frames, plain values or scikit-learn estimators."
        )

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
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tensors = load_file(folder / _TENSORS)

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
                return bytearray(self._part(name).read_bytes())
            case {"frame": name}:
                return pd.read_parquet(self._part(name))
            case {"estimator": name}:
                return self._estimator(self._part(name))
            case {"object": [module, name, state]}:
                return self._object(module, name, state)
        return value

    def _part(self, name: str) -> Path:
        return self.folder / Path(name).name

    def _object(self, module: str, name: str, state: dict[str, Any]) -> Storable:
        try:
            cls = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError) as error:
            raise UserError(
                f"{self.folder} holds a {module}.{name}, which cannot be imported: {error}."
            ) from error
        if not (isinstance(cls, type) and issubclass(cls, Storable)):
            raise UserError(
                f"{self.folder} names {module}.{name}, which is not a model or dataset."
            )
        instance = cls.__new__(cls)
        vars(instance).update({key: self.decode(item) for key, item in state.items()})
        return instance

    def _estimator(self, path: Path) -> Any:
        import skops.io

        needed = skops.io.get_untrusted_types(file=path)
        refused = [
            name
            for name in needed
            if name not in _TRUSTED_TYPES and not name.startswith("outbreaklab.models.")
        ]
        if refused:
            raise UserError(
                f"{path} holds types that outbreaklab does not trust: {listed(refused)}. "
                "If you trust the file, open it with skops.io.load."
            )
        return skops.io.load(path, trusted=needed)
