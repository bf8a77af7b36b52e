"""A saved plot as HTML. Its panels become separate images, which wrap to fit a phone."""

import base64
import io
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from markupsafe import Markup
from PIL import Image

from outbreaklab.report.titles import title

LAYOUT = "outbreaklab.layout"
_SMALLEST_LETTER_PIXELS = 8


@dataclass(frozen=True)
class Layout:
    """Where a plot's parts lie, in pixels from its top left. It is kept in the PNG file.

    Args:
        letter: The size of the text.
        rows, columns: Where each row and column of axes begins and ends, without their labels.
        top, bottom: The panels lie between these. The title is above, and the legend below.
    """

    title: str = ""
    letter: float = 12.5
    panels: int = 1
    rows: Sequence[Sequence[int]] = ()
    columns: Sequence[Sequence[int]] = ()
    top: int = 0
    bottom: int | None = None

    def metadata(self) -> dict[str, str]:
        return {LAYOUT: json.dumps(asdict(self))}


@dataclass(frozen=True)
class Picture:
    name: str
    html: Markup

    @classmethod
    def of(cls, path: Path) -> Picture:
        with Image.open(path) as file:
            layout, image = Layout(**json.loads(file.info.get(LAYOUT, "{}"))), file.convert("RGB")
        name = title(path.stem)
        panels, legend = _cut(image, layout)
        html = Markup(
            '<figure class="plot"><figcaption>{}</figcaption><div>{}</div><div>{}</div></figure>'
        ).format(
            layout.title,
            Markup().join(_tag(piece, "legend", Layout()) for piece in legend),
            Markup().join(_tag(piece, name, layout) for piece in panels),
        )
        return cls(name, html)


def _cut(image: Image.Image, layout: Layout) -> tuple[list[Image.Image], list[Image.Image]]:
    """The panels, and the legend if there is one."""
    ink, bottom = np.asarray(image.convert("L")) < 250, layout.bottom or image.height
    ys = [
        layout.top,
        *(_gap(ink.sum(axis=1), a[1], b[0]) for a, b in pairwise(layout.rows)),
        bottom,
    ]
    panels = []
    for y0, y1 in pairwise(ys):
        used = ink[y0:y1].sum(axis=0)
        xs = [0, *(_gap(used, a[1], b[0]) for a, b in pairwise(layout.columns)), image.width]
        panels += [(x0, y0, x1, y1) for x0, x1 in pairwise(xs)]
    below = np.flatnonzero(ink[bottom:].any(axis=0))
    legend = [(int(below[0]), bottom, int(below[-1]) + 2, image.height)] if len(below) else []
    return [image.crop(box) for box in panels[: layout.panels]], [image.crop(b) for b in legend]


def _gap(used: np.ndarray, start: int, stop: int) -> int:
    """The middle of the widest blank between two axes, which parts their labels too."""
    inked = np.r_[start - 1, start + np.flatnonzero(used[start:stop]), stop]
    widest = np.diff(inked).argmax()
    return int(inked[widest] + inked[widest + 1]) // 2


def _tag(image: Image.Image, name: str, layout: Layout) -> Markup:
    """An image that shrinks with the screen while its text stays legible, and then scrolls."""
    # Plots have few colours, so a palette shrinks them to a third without a visible change.
    image.quantize(dither=Image.Dither.NONE).save(packed := io.BytesIO(), "PNG")
    least = math.ceil(image.width * _SMALLEST_LETTER_PIXELS / layout.letter)
    return Markup(
        '<img alt="{}" width="{}" style="min-width: {}px" src="data:image/png;base64,{}">'
    ).format(name, image.width, least, base64.b64encode(packed.getvalue()).decode())
