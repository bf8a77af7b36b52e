"""The brief's chart of one series."""

import base64

import numpy as np
from matplotlib.ticker import FuncFormatter, NullFormatter

from outbreaklab.derived.outlook import Outlook
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.report.forecasts import incomplete_dates
from outbreaklab.report.style import COLOURS, GREY, figure, one_legend

_EARLIER_YEARS = 2
# A rise by this factor flattens everything before it on an ordinary scale.
_STEEP = 30


def outlook_chart(
    one: Outlook, title: str, axis_label: str, limits: list[float], *, growing: bool
) -> str:
    """A PNG in base 64, for an outlook that holds one series."""
    panel, calendar = one.completed, one.completed.calendar
    shown = np.arange(len(panel.dates))[-calendar.choose(daily=56, weekly=26, monthly=24) :]
    dates, values, reported = (
        panel.dates[shown],
        panel.values[0, shown],
        one.reported.values[0, shown],
    )
    late = incomplete_dates(reported, values)
    low, lower, middle, upper, high = quantiles_of(one.paths[0], (0.025, 0.25, 0.5, 0.75, 0.975)).T
    with figure(None, title, size=(7, 3.8), points=15) as (axis,):
        times = np.arange(shown[0], shown[-1] + 1 + len(one.dates))
        for years in range(1, _EARLIER_YEARS + 1):
            then = times - years * calendar.choose(daily=364, weekly=52, monthly=12)
            inside = (then >= 0) & (then < len(panel.dates))
            if inside.sum() > len(times) // 3:
                label = "a year earlier" if years == 1 else f"{years} years earlier"
                style = {
                    "color": GREY,
                    "lw": 0.9,
                    "ls": "--" if years == 1 else ":",
                    "label": label,
                }
                axis.plot(
                    calendar.shift(panel.start, times[inside]),
                    panel.values[0, then[inside]],
                    **style,
                )
        axis.plot(dates[~late], values[~late], "k.-", lw=1.1, ms=3.5, label="reported")
        if late.any():
            axis.plot(
                dates[late],
                reported[late],
                "o",
                ms=4,
                mfc="none",
                color=GREY,
                label="reported so far",
            )
            bounds = quantiles_of(one.past(shown[late])[0], (0.025, 0.975)).T
            reach = np.abs(bounds - values[late])
            axis.errorbar(
                dates[late],
                values[late],
                reach,
                fmt="D",
                ms=3,
                lw=1,
                color=COLOURS[1],
                label="once complete",
            )
        for ends, alpha, label in (
            ((low, high), 0.18, "19 in 20"),
            ((lower, upper), 0.35, "1 in 2"),
        ):
            draw, width = (axis.fill_between, 0) if len(one.dates) > 1 else (axis.vlines, 6)
            draw(one.dates, *ends, color=COLOURS[0], alpha=alpha, lw=width, label=f"{label} range")
        axis.plot(one.dates, middle, ".-", ms=3, color=COLOURS[0], label="forecast")
        for limit in limits:
            axis.axhline(limit, color=COLOURS[3], lw=1.2, ls="-.", label="threshold")
        positive = values[values > 0]
        steep = growing and len(positive) > 0 and high.max() > _STEEP * positive.min()
        if steep:
            axis.set_yscale("log", nonpositive="mask")
            axis.yaxis.set_minor_formatter(NullFormatter())
        else:
            axis.set_ylim(bottom=0)
        axis.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_ylabel(axis_label + ("\n(log scale)" if steep else ""))
        one_legend([axis])
    return base64.b64encode(axis.figure._repr_png_()).decode()
