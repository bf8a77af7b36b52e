"""Pages and tables as HTML, in which every cell and header stays text."""

import math
from typing import Any

import pandas as pd
from markupsafe import Markup

from outbreaklab.report.titles import heading, title

_LONGEST_UNWRAPPED = 22


def html_table(table: pd.DataFrame, most: int = 120, *, as_named: bool = False) -> Markup:
    """`as_named` keeps the headers, which are the user's own."""
    headers = [str(name) if as_named else heading(str(name)) for name in table.columns]
    kinds = [_kind(column) for _, column in table.head(most).items()]

    def row(tag: str, cells: Any) -> Markup:
        cell = Markup(f'<{tag} class="{{}}">{{}}</{tag}>')
        return Markup("<tr>{}</tr>").format(
            Markup().join(map(cell.format, kinds, cells, strict=True))
        )

    body = Markup().join(
        row("td", map(_cell, cells)) for cells in table.head(most).itertuples(False)
    )
    rest = f"The first {most} of {len(table):,} rows." if len(table) > most else ""
    return Markup(
        '<div class="table"><table><thead>{}</thead><tbody>{}</tbody></table>{}</div>'
    ).format(row("th", headers), body, rest)


def _kind(column: pd.Series) -> str:
    """Long text wraps, so that it does not push the numbers off a phone's screen."""
    if column.dtype.kind in "iuf":
        return "number"
    is_long = any(len(_cell(value)) > _LONGEST_UNWRAPPED for value in column)
    return "text long" if is_long else "text"


def _cell(value: Any) -> str:
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return "" if value is None or value is pd.NA else str(value).removesuffix(" 00:00:00")
    if math.isnan(value):
        return ""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return (
        f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:.{1 if abs(value) >= 100 else 3}f}"
    )


def rendered(template: str, **content: Any) -> str:
    """A page from `templates/`, with all of `content` escaped."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("outbreaklab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"table": html_table, "in_words": title}
    return templates.get_template(template).render(**content)
