"""Writes docs/api-reference.md from the docstrings: python scripts/api_reference.py"""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from outbreaklab.api import COMMANDS

PAGE = Path(__file__).parents[1] / "docs" / "api-reference.md"
INTRODUCTION = """# API reference

`python scripts/api_reference.py` makes this page from the docstrings. [The Python API](python-api.md)
has examples."""
SECTIONS = {
    "DataFrames": [
        *("forecast", "backtest"),
        *("runs.in_memory.ForecastResult", "runs.in_memory.BacktestResult"),
    ],
    "Commands": [*(f"api.{name}" for name in COMMANDS), "runs.result.Result", "errors.UserError"],
    "Data": [
        *("core.Panel", "core.Calendar", "core.Table", "core.Forecast"),
        "data.sources.csv.CsvSource",
    ],
    "Models": [
        *(f"evaluation.{name}" for name in ("Model", "Forecaster", "TableModel", "Tags", "View")),
        *("models.pooled.PooledForecaster", "models.point.PointForecaster"),
    ],
    "Evaluation": [
        *("evaluation.backtest.Backtest", "evaluation.folds.CrossValidation"),
        *("evaluation.loop.cross_validate", "scoring.quantile.wis", "scoring.summary.compare"),
    ],
    "Search": ["samplers.make_sampler", "samplers.PopulationSampler"],
}
Function = ast.FunctionDef


def page() -> str:
    parts = [INTRODUCTION]
    for title, names in SECTIONS.items():
        parts += [f"## {title}", *(part for name in names for part in _entry(name))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _entry(name: str) -> Iterator[str]:
    """Signatures are read from the source, whose annotations are shorter than their objects'."""
    module, _, own = f"outbreaklab.{name}".rpartition(".")
    found = getattr(importlib.import_module(module), own)
    (node,) = ast.parse(inspect.getsource(found)).body
    assert isinstance(node, Function | ast.ClassDef)
    yield f"### `{module}.{own}`"
    if isinstance(node, Function):
        yield f"```python no-run\n{_wrapped(_signature(node))}\n```"
    yield from _markdown(ast.get_docstring(node) or "")
    yield "\n".join(filter(None, map(_member, node.body if isinstance(node, ast.ClassDef) else ())))


def _signature(node: Function) -> str:
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args))
    return f"{node.name}({arguments})" + (
        f" -> {ast.unparse(node.returns)}" if node.returns else ""
    )


def _wrapped(signature: str) -> str:
    return textwrap.fill(signature, 100, subsequent_indent="    ")


def _member(node: ast.stmt) -> str | None:
    if isinstance(node, ast.AnnAssign) and not ast.unparse(node.target).startswith("_"):
        return f"- `{ast.unparse(node.target)}: {ast.unparse(node.annotation)}`"
    if not isinstance(node, Function) or node.name.startswith("_"):
        return None
    is_property = any(ast.unparse(own).endswith("property") for own in node.decorator_list)
    typed = f"{node.name}: {ast.unparse(node.returns)}" if node.returns else node.name
    summary = " ".join((ast.get_docstring(node) or "").partition("\n\n")[0].split())
    return f"- `{typed if is_property else _signature(node)}` {summary}".rstrip()


def _markdown(docstring: str) -> Iterator[str]:
    """Google's `Args:` and `Attributes:` become tables, and `Example:` code."""
    text, *sections = re.split(r"^(Args|Attributes|Example):\n", docstring, flags=re.MULTILINE)
    yield text.strip()
    for kind, indented in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if kind == "Example":
            yield f"```pycon\n{body}\n```"
            continue
        entries = (" ".join(own.split()).partition(": ") for own in re.split(r"\n(?=\S)", body))
        rows = (f"| `{name}` | {meaning.replace('|', '&#124;')} |" for name, _, meaning in entries)
        yield "\n".join(
            [f"| {'Argument' if kind == 'Args' else 'Attribute'} | Meaning |", "|---|---|", *rows]
        )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
