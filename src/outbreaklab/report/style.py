"""How every figure looks and is saved."""

import io
import logging
import math
import textwrap
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from outbreaklab.report.fonts import families_for, missing_letters
from outbreaklab.report.pictures import Layout

logging.getLogger("matplotlib").setLevel(logging.ERROR)

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#8c6d31")
GREY = "#777777"

_DPI, _POINTS_PER_INCH = 100, 72
_PAD_INCHES = 0.07
# A phone shows about this many inches at full size, so a wider panel gets larger text.
_PHONE_INCHES = 5.2
_SMALLEST_POINTS, _LARGEST_POINTS = 9, 12
_LETTERS_PER_INCH = 11
_LEGEND_LETTERS, _HANDLE_LETTERS = 56, 8
_NO_FONT = "No installed font has some of these letters. Install the Noto fonts, and run again."
# Matplotlib's settings are shared by all of a process's threads.
_ONE_AT_A_TIME = threading.RLock()

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
    "figure.titlesize": 11,
    "legend.fontsize": _SMALLEST_POINTS,
    "legend.frameon": False,
    # Labels are users' text, and a dollar sign must not start a formula.
    "text.parse_math": False,
}


class _Figure(Figure):
    points: float = _SMALLEST_POINTS

    @contextmanager
    def styled(self) -> Iterator[list[warnings.WarningMessage]]:
        """Yields Matplotlib's warnings, none of which is for users."""
        with (
            _ONE_AT_A_TIME,
            mpl.rc_context(_STYLE | {"font.size": self.points}),
            warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught,
        ):
            yield caught

    def _repr_png_(self) -> bytes:
        """Lets a notebook show it, whether or not pyplot is in use."""
        self.write(image := io.BytesIO())
        return image.getvalue()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """With the same fonts as in the files that commands write."""
        with self.styled() as caught:
            self.draw_without_rendering()
            if letters := missing_letters(warning.message for warning in caught):
                self._add_fonts(letters)
            super().savefig(*arguments, **options)

    def write(self, file: Path | IO[bytes], grid: list[list[Any]] | None = None) -> None:
        """Save a PNG. With the `grid` of its panels, pages can wrap them."""
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        canvas = FigureCanvasAgg(self)
        with self.styled() as caught:
            canvas.draw()
            if letters := missing_letters(warning.message for warning in caught):
                self._add_fonts(letters)
                canvas.draw()
            info = PngInfo()
            for key, text in self._layout(grid).metadata().items() if grid else ():
                info.add_text(key, text)
        image = Image.frombuffer("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
        image.convert("RGB").save(file, "PNG", compress_level=3, pnginfo=info)

    def _add_fonts(self, letters: frozenset[str]) -> None:
        families, lacking = families_for(letters)
        if lacking and _NO_FONT not in (title := self.get_suptitle()):
            self.texts[0].set_text(f"{title} {_NO_FONT}")
        for text in self.findobj(Text):
            text.set_fontfamily([*text.get_fontfamily(), *families])

    def _layout(self, grid: list[list[Any]]) -> Layout:
        height = self.bbox.height
        legend = max((own.get_window_extent().y1 for own in self.legends), default=0)
        return Layout(
            title=self.get_suptitle(),
            letter=self.points * _DPI / _POINTS_PER_INCH,
            panels=sum(map(len, grid)),
            rows=[(int(height - row[0].bbox.y1), int(height - row[0].bbox.y0)) for row in grid],
            columns=[(int(axis.bbox.x0), int(axis.bbox.x1)) for axis in grid[0]],
            top=math.ceil(height - self.texts[0].get_window_extent().y0) + 1,
            bottom=int(height - legend),
        )


@contextmanager
def figure(
    path: Path | None,
    title: str,
    panels: int = 1,
    *,
    columns: int = 3,
    size: tuple[float, float] = (4.2, 2.8),
    bare: bool = False,
    points: float | None = None,
) -> Iterator[list[Any]]:
    """Yield the axes of a grid of `panels`, each of `size` inches, and then save it to any `path`.

    The legend of any axis moves below the grid, where it hides nothing. `bare` panels have only a
    title, dates and numbers, so their margins need no measuring, which halves the time to draw them.
    `points` is one size for all text, for a figure that pages shrink whole.
    """
    columns = min(columns, panels)
    rows, width = math.ceil(panels / columns), max(size[0], 7 / columns)
    canvas = _Figure((width * columns, size[1] * rows + 0.5), _DPI)
    canvas.points = points or min(_LARGEST_POINTS, _SMALLEST_POINTS * max(1, width / _PHONE_INCHES))
    with canvas.styled():
        heading = canvas.suptitle(title, wrap=True, **({"size": points} if points else {}))
        axes = [canvas.add_subplot(rows, columns, n + 1) for n in range(panels)]
        yield axes
        for axis in axes:
            # A title that ran into the next panel would be cut in two on a phone.
            letters = int(_LETTERS_PER_INCH * width * _SMALLEST_POINTS / canvas.points)
            axis.title.set_text(
                "\n".join(textwrap.fill(line, letters) for line in axis.get_title().split("\n"))
            )
            # The default spacing is for a whole page, and overlaps in a small panel.
            if isinstance(axis.xaxis.get_major_locator(), AutoDateLocator):
                locator = AutoDateLocator(minticks=3, maxticks=8)
                axis.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        below = _move_legends(canvas, points) / canvas.get_figheight()
        heading.set_y(1 - _PAD_INCHES / canvas.get_figheight())
        if bare:
            _fix_margins(canvas, rows, columns, below)
        else:
            canvas.set_layout_engine("tight", rect=(0, below, 1, 1))
    if path:
        path.parent.mkdir(exist_ok=True)
        canvas.write(path, [axes[n : n + columns] for n in range(0, panels, columns)])


def _fix_margins(canvas: _Figure, rows: int, columns: int, below: float) -> None:
    (width, height), em = canvas.get_size_inches(), canvas.points / _POINTS_PER_INCH
    lines = 1 + max(axis.get_title().count("\n") for axis in canvas.axes)
    numbers = (axis.yaxis for axis in canvas.axes)
    digits = max(len(own.get_major_formatter()(n)) for own in numbers for n in own.get_ticklocs())
    # In inches around each panel: a date axis has a second line, for its year.
    left, right = (0.64 * digits + 1.5) * em, 1.8 * em
    over, under = (1.2 * lines + 1) * em, 3.8 * em
    top = canvas.texts[0].get_window_extent().y0 / _DPI
    across, down = width / columns, (top - below * height) / rows
    canvas.subplots_adjust(
        left=left / width,
        right=1 - right / width,
        top=(top - over) / height,
        bottom=below + under / height,
        wspace=(left + right) / (across - left - right),
        hspace=(over + under) / max(down - over - under, em),
    )
    for axis in canvas.axes:
        # Matplotlib would measure every tick again to place these labels, which are empty.
        axis.xaxis.set_label_coords(0, 0)
        axis.yaxis.set_label_coords(0, 0)


def _move_legends(canvas: _Figure, points: float | None) -> float:
    """Returns the inches that were added below the grid."""
    entries: dict[str, Any] = {}
    for legend in filter(None, (axis.get_legend() for axis in canvas.axes)):
        labels = (textwrap.fill(text.get_text(), _LEGEND_LETTERS) for text in legend.get_texts())
        entries |= dict(zip(labels, legend.legend_handles, strict=True))
        legend.remove()
    if not entries:
        return 0
    across = max(1, _LEGEND_LETTERS // (max(map(len, entries)) + _HANDLE_LETTERS))
    legend = canvas.legend(
        list(entries.values()),
        list(entries),
        loc="lower center",
        ncols=across,
        borderaxespad=0.2,
        fontsize=points,
    )
    inches, (width, height) = legend.get_window_extent().y1 / _DPI, canvas.get_size_inches()
    canvas.set_size_inches(width, height + inches)
    return inches


def one_legend(axes: list[Any]) -> None:
    """With each label of any of `axes`, once."""
    pairs = (zip(*axis.get_legend_handles_labels(), strict=True) for axis in axes)
    entries = {label: handle for own in pairs for handle, label in own}
    axes[0].legend(entries.values(), entries)


def plain_log_axis(axis: Any) -> None:
    """Tick labels for a logarithmic axis that need no formula rendering."""
    axis.set_major_formatter(mpl.ticker.FormatStrFormatter("%g"))
    axis.set_minor_formatter(mpl.ticker.NullFormatter())
