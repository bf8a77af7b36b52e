"""The waves of a series, and how well the wave model foresees the next peak."""

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.models.curves.fitting import Curves
from outbreaklab.models.curves.wave import LTF

_SMOOTHING_DAYS = 15
_RISE, _SMALLEST = 0.3, 0.05
_ORIGIN_DAYS = 14
_COLUMNS = ["location", "target", "wave", "start", "peak_date", "height", "end", "ongoing"]


def wave_table(panel: Panel) -> pd.DataFrame:
    """Peaks of the centred two-week mean, each from the trough before it to the one after.

    A peak must rise 30% of its height above the troughs around it, and 5% of the highest value.
    """
    from scipy.signal import find_peaks

    rows = []
    frame = pd.DataFrame(panel.values.T).interpolate(limit_area="inside")
    smooth = frame.rolling(
        max(3, panel.calendar.steps_in(_SMOOTHING_DAYS)), center=True, min_periods=1
    ).mean()
    for n, (location, target) in enumerate(panel.series[["location", "target"]].to_numpy()):
        known = frame[n].notna().to_numpy()
        values, dates = smooth[n].to_numpy()[known], panel.dates[known]
        # The closing zero lets a wave that has not ended count too.
        peaks, found = find_peaks(
            np.append(values, 0), prominence=_SMALLEST * values.max(initial=0) + 1e-12
        )
        peaks = peaks[found["prominences"] >= _RISE * values[peaks]]
        bounds = [0, *peaks, len(values)]
        for wave, peak in enumerate(peaks, start=1):
            start = peak - int(values[bounds[wave - 1] : peak + 1][::-1].argmin())
            end = peak + int(values[peak : bounds[wave + 1]].argmin())
            ongoing = end == len(values) - 1 and values[end] > (1 - _RISE) * values[peak]
            rows.append(
                (
                    location,
                    target,
                    wave,
                    dates[start],
                    dates[peak],
                    values[peak],
                    dates[end],
                    ongoing,
                )
            )
    return pd.DataFrame(rows, columns=_COLUMNS)


def outlook(panel: Panel, model: LTF) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each series' next peak with the errors of earlier outlooks, and those outlooks themselves.

    The naive outlook repeats the last wave known at the origin: its height, and its distance
    from the wave before it.
    """
    length = len(panel.dates)
    times = np.arange(length - 1, -1, -panel.calendar.steps_in(_ORIGIN_DAYS))[::-1]
    # The newest origin is asked for alone, which gives it the full fit.
    parts = [
        model.curves(panel, np.tile(part, (len(panel), 1))).stacked()
        for part in (times[:-1], times[-1:])
    ]
    days, heights = Curves.of(np.concatenate(parts, axis=2)).next_peak(times * panel.calendar.days)
    rows = panel.series[["location", "target"]].take(np.arange(len(panel)).repeat(len(times)))
    rows = rows.assign(
        origin=np.tile(panel.dates[times], len(panel)),
        peak_date=panel.start + pd.to_timedelta(days.ravel().round(), "D"),
        height=np.minimum(heights.ravel(), panel.ceiling),
    ).dropna()
    past = _against_outcomes(rows, panel)
    errors = past.filter(like="error").abs().groupby([past["location"], past["target"]])
    summary = errors.mean().add_prefix("mean_").assign(outlooks=errors.size())
    return rows[rows["origin"] == panel.dates[-1]].join(summary, ["location", "target"]), past


def _against_outcomes(outlooks: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    keys, rows = ["location", "target"], []
    final = wave_table(panel).query("not ongoing")
    for origin, made in outlooks.groupby("origin"):
        coming = final[final["peak_date"] > origin].groupby(keys)[["peak_date", "height"]].first()
        known = wave_table(panel.between(end=origin)).query("not ongoing")
        for row in made.join(coming.add_prefix("observed_"), keys, "inner").to_dict("records"):
            seen = known[
                (known["location"] == row["location"]) & (known["target"] == row["target"])
            ]
            if len(seen) >= 2:
                before, last = seen["peak_date"].iloc[-2:]
                naive = last + (last - before) * ((origin - last) // (last - before) + 1)
                rows.append(
                    row | {"naive_peak_date": naive, "naive_height": seen["height"].iloc[-1]}
                )
    others = [f"{who}_{what}" for who in ("observed", "naive") for what in ("peak_date", "height")]
    past = pd.DataFrame(rows, columns=[*outlooks, *others])
    for who in ("", "naive_"):
        late = pd.to_datetime(past[f"{who}peak_date"]) - pd.to_datetime(past["observed_peak_date"])
        past[f"{who}error_days"] = late.dt.days
        past[f"{who}error_height"] = (past[f"{who}height"] - past["observed_height"]).astype(float)
    return past
