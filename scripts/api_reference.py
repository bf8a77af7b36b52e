"""Writes docs/api-reference.md from the docstrings: python scripts/api_reference.py"""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from outbreaklab.api import COMMANDS, command

PAGE = Path(__file__).parents[1] / "docs" / "api-reference.md"
INTRODUCTION = """# API reference

`python scripts/api_reference.py` makes this page from the docstrings. [The Python API](python-api.md)
has examples."""
SECTIONS = {
    "DataFrames": [
        *("forecast", "backtest"),
        *("runs.in_memory.ForecastResult", "runs.in_memory.BacktestResult"),
    ],
    "Commands": ["runs.result.Result", "errors.UserError"],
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
        parts += [f"## {title}", _commands() if title == "Commands" else ""]
        parts += [*(part for name in names for part in _entry(name))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _commands() -> str:
    summaries = {name: " ".join((command(name).__doc__ or "").split()) for name in COMMANDS}
    rows = (f"| `{name}` | {summary} |" for name, summary in summaries.items())
    return "\n".join(
        [
            "Each is `outbreaklab.api.NAME(*words: str) -> Result`.\n",
            "| Name | Does |",
            "|---|---|",
            *rows,
        ]
    )


def _entry(name: str) -> Iterator[str]:
    """Signatures are read from the source, whose annotations are shorter than their objects'."""
    module, _, own = f"outbreaklab.{name}".rpartition(".")
    found = getattr(importlib.import_module(module), own)
    (node,) = ast.parse(inspect.getsource(found)).body
    assert isinstance(node, Function | ast.ClassDef)
    yield f"### `{module}.{own}`"
    if isinstance(node, Function):
        yield f"```python no-run\n{_wrapped(_signature(node))}\n```"
    docstring, body = (
        ast.get_docstring(node) or "",
        node.body if isinstance(node, ast.ClassDef) else [],
    )
    text, meanings, example = _parts(docstring)
    members = [_member(own, meanings) for own in body]
    yield text
    yield "\n".join(
        filter(None, [*(f"- `{name}` {own}" for name, own in meanings.items()), *members])
    )
    yield example and f"```pycon\n{example}\n```"


def _signature(node: Function) -> str:
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args))
    return f"{node.name}({arguments})" + (
        f" -> {ast.unparse(node.returns)}" if node.returns else ""
    )


def _wrapped(signature: str) -> str:
    return textwrap.fill(signature, 100, subsequent_indent="    ")


def _member(node: ast.stmt, meanings: dict[str, str]) -> str | None:
    """An attribute takes its entry out of `meanings`."""
    if isinstance(node, ast.AnnAssign) and not (name := ast.unparse(node.target)).startswith("_"):
        return f"- `{name}: {ast.unparse(node.annotation)}` {meanings.pop(name, '')}".rstrip()
    if not isinstance(node, Function) or node.name.startswith("_"):
        return None
    is_property = any(ast.unparse(own).endswith("property") for own in node.decorator_list)
    typed = f"{node.name}: {ast.unparse(node.returns)}" if node.returns else node.name
    summary = " ".join((ast.get_docstring(node) or "").partition("\n\n")[0].split())
    return f"- `{typed if is_property else _signature(node)}` {summary}".rstrip()


def _parts(docstring: str) -> tuple[str, dict[str, str], str]:
    """The text, the meaning of each name under Google's `Args:` or `Attributes:`, and any `Example:`."""
    text, *rest = re.split(r"^(Args|Attributes|Example):\n", docstring, flags=re.MULTILINE)
    sections = dict(
        zip(rest[::2], (textwrap.dedent(own).strip() for own in rest[1::2]), strict=True)
    )
    example = sections.pop("Example", "")
    entries = (own for body in sections.values() for own in re.split(r"\n(?=\S)", body))
    return (
        text.strip(),
        dict(" ".join(own.split()).partition(": ")[::2] for own in entries),
        example,
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
