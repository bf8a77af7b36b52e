"""How every figure looks and is saved."""

import io
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

logging.getLogger("matplotlib").setLevel(logging.ERROR)

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#8c6d31")
GREY = "#777777"

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
    "font.size": 9,
    "legend.frameon": False,
    # Labels are users' text, and a dollar sign must not start a formula.
    "text.parse_math": False,
}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Lets a notebook show it, whether or not pyplot is in use."""
        with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
            self.savefig(image := io.BytesIO(), format="png", dpi=100)
        return image.getvalue()


@contextmanager
def figure(
    path: Path | None,
    title: str,
    panels: int = 1,
    *,
    columns: int = 3,
    size: tuple[float, float] = (4.2, 2.8),
) -> Iterator[list[Any]]:
    """Yield the axes of a grid of `panels`, each of `size` inches, and then save it to any `path`."""
    columns = min(columns, panels)
    rows = math.ceil(panels / columns)
    with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        canvas = _Figure((max(size[0] * columns, 7), size[1] * rows + 0.5), layout="tight")
        canvas.suptitle(title, wrap=True)
        yield [canvas.add_subplot(rows, columns, n + 1) for n in range(panels)]
        for axis in canvas.axes:
            # The default spacing is for a whole page, and overlaps in a small panel.
            if isinstance(axis.xaxis.get_major_locator(), AutoDateLocator):
                locator = AutoDateLocator(minticks=3, maxticks=8)
                axis.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        if path:
            path.parent.mkdir(exist_ok=True)
            canvas.savefig(path, dpi=100, pil_kwargs={"compress_level": 3})


def plain_log_axis(axis: Any) -> None:
    """Tick labels for a logarithmic axis that need no formula rendering."""
    axis.set_major_formatter(mpl.ticker.FormatStrFormatter("%g"))
    axis.set_minor_formatter(mpl.ticker.NullFormatter())
