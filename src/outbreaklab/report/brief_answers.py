"""What the brief says of one series' alarm, season, beds and scenarios."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.derived.intensity import BANDS
from outbreaklab.derived.unusual import RECENT_COURSE, TIME_OF_YEAR
from outbreaklab.report.brief import Place, chance, day

_REASONS = {
    TIME_OF_YEAR: "for the time of year",
    RECENT_COURSE: "for its recent course",
    "both": "for the time of year and its recent course",
}
# Chances from these on are worth a reader's attention.
_FULL, _PASSING, _BEGINNING = 0.1, 0.5, 0.1


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def concern(table: pd.DataFrame, *, growth: bool) -> np.ndarray:
    """The rows of `outlook.csv` that need attention, the most urgent first. `growth` alone may do."""
    limits = table.filter(regex="^p_any_above_").max(axis=1)
    full = table.get("p_over_capacity", pd.Series(0.0, table.index))
    band = table["intensity"].map({name: rank for rank, name in enumerate(BANDS)}).astype(float)
    keys = [
        1 / table["unusual_rank"].astype(float),
        full.where(full >= _FULL),
        band.where(band >= BANDS.index("high")),
        limits.where(limits >= _PASSING),
        table["growth_rate"].where((table["trend"] == "growing") & growth),
    ]
    scores = np.nan_to_num(np.array(keys, float))
    order = np.lexsort(-scores[::-1])
    return order[scores.any(axis=0)[order]]


@dataclass(frozen=True)
class Said:
    """Each property is None where there is nothing to say.

    Args:
        bands: The series' rows of `intensity.csv`, and `averted` those of `averted.csv`.
    """

    place: Place
    bands: pd.DataFrame | None = None
    averted: pd.DataFrame | None = None

    def _cell(self, name: str) -> Any:
        value = self.place.row.get(name)
        return None if pd.isna(value) else value

    @property
    def unusual(self) -> str | None:
        if not self._cell("unusual"):
            return None
        place, dates = self.place, self._cell("unusual_dates")
        panel = place.outlook.reported
        length, last = panel.calendar.duration(dates).removeprefix("1 "), panel.last_time()[0]
        lags = last < len(panel.dates) - 1
        span = f"the {length} to {day(panel.dates[last])}" if lags else f"the last {length}"
        share = 1 if place.is_count else dates
        observed, expected = (
            self._cell(f"unusual_{own}") / share for own in ("observed", "expected")
        )
        usual = "under 1" if place.is_count and expected < 1 else place.amount(expected)
        return (
            f"high {_REASONS[self._cell('unusual_for')]}: {place.amount(observed)} "
            f"{'in' if share == 1 else 'on average in'} {span}, where {usual} was expected"
        )

    @property
    def season(self) -> str | None:
        if not (band := self._cell("intensity")):
            return None
        assert self.bands is not None
        last, began = self.bands.iloc[-1], self._cell("season_began")
        end, parts = day(last["target_end_date"]), []
        if band != BANDS[0] or began:
            parts.append(f"{band} intensity" if band != BANDS[0] else "back below its threshold")
            parts += [f"it began by {day(began)}"] if began else []
        elif last["p_begun"] >= _BEGINNING:
            parts.append(f"not begun; chance that it has by {end}: {chance(last['p_begun'])}")
        severe = last["p_high"] + last["p_very_high"]
        if severe >= _BEGINNING:
            parts.append(f"chance of high or very high on {end}: {chance(severe)}")
        return "; ".join(parts) or None

    @property
    def beds(self) -> str | None:
        if (now := self._cell("beds_now")) is None:
            return None
        ends = (self._cell(f"beds_highest{end}") for end in ("_lower_95", "", "_upper_95"))
        return f"{self.place.amount(now)} now, and at the highest {self.place.range(*ends)}"

    @property
    def full(self) -> str | None:
        if (own := self._cell("p_over_capacity")) is None:
            return None
        capacity = self._cell("capacity")
        if self._cell("beds_now") > capacity:
            return f"over {capacity:,.10g} beds already"
        when = f", likely first by {day(self._cell('capacity_date'))}" if own >= _FULL else ""
        return f"chance of passing {capacity:,.10g} beds: {chance(own)}{when}"

    @property
    def scenarios(self) -> dict[str, str]:
        said, calendar = {}, self.place.outlook.completed.calendar
        span = calendar.duration(len(self.place.outlook.dates))
        for row in [] if self.averted is None else self.averted.to_dict("records"):
            ends = np.array([row[name] for name in ("lower_95", "median", "upper_95")])
            change = "more" if row["transmission"] > 1 else "fewer"
            ends = np.abs(ends[::-1] if change == "more" else ends)
            period = "" if calendar.has_weekdays else f"the {calendar.unit} of "
            assumed = f"transmission {row['transmission'] - 1:+.0%} from {period}{day(row['from'])}"
            assumed += f", showing {row['delay']:g} days later" if row["delay"] else ""
            said[f"Assuming {row['scenario']} ({assumed})"] = (
                "see what_if.csv"
                if np.isnan(ends).any()
                else f"{self.place.range(*ends)} {change} over the next {span}"
            )
        return said

    @property
    def reasons(self) -> list[str]:
        """Why it needs attention, but for its trend."""
        band, passing = self._cell("intensity"), self.place.chances
        reasons = [
            _capital(self.full or "") if (self._cell("p_over_capacity") or 0) >= _FULL else None,
            self.unusual and f"Unusually {self.unusual}",
            f"{band.capitalize()} intensity" if band in BANDS[-2:] else None,
            *(
                f"Chance of passing {words}: {said}"
                for name, (words, said) in zip(self.place.limits, passing.items(), strict=True)
                if (self._cell(f"p_any_above_{name}") or 0) >= _PASSING
            ),
        ]
        return list(filter(None, reasons))
