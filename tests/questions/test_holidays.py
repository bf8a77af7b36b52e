"""`data.holidays`: the effects of a country's holidays, learned from the series itself."""

import holidays
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.tracking.saved_model import load_model


def write(days, factors, country="US"):
    """Counts of 1,000 a day, times a factor on the holidays whose names start with its key."""
    names = days.map(lambda day: holidays.country_holidays(country, language="en_US").get(day, "-"))
    mean = [next((f for key, f in factors.items() if name.startswith(key)), 1) for name in names]
    rows = pd.DataFrame(
        {"date": days, "value": np.random.default_rng(0).poisson(1000 * np.array(mean))}
    )
    rows.to_csv("visits.csv", index=False)
    return rows


WORDS = ("data=csv", "data.path=visits.csv", "model=foundation", *QUICK)


def test_a_holiday_that_moves_is_foreseen_and_the_saved_model_knows_later_ones():
    rows = write(pd.date_range("2022-01-01", "2025-04-17"), {"-": 1, "": 0.4}, "DE")
    made = api.forecast(*WORDS, "data.holidays=de", "data.until=2024-03-28", "horizon=6")
    # Good Friday and Easter Monday.
    np.testing.assert_allclose(
        made.tables["summary"]["median"], [400, 1000, 1000, 400, 1000, 1000], rtol=0.07
    )
    later = load_model(made.out / "model").predict(rows).query("output_type_id == 0.5")
    np.testing.assert_allclose(later["value"][:2], [400, 1000], rtol=0.07)


def test_each_holiday_keeps_an_effect_of_its_own():
    write(pd.date_range("2021-01-01", "2024-11-10"), {"Thanksgiving": 0.3})
    made = api.forecast(*WORDS, "data.holidays=US", "horizon=18").tables["summary"]["median"]
    # Veterans Day, and Thanksgiving.
    np.testing.assert_allclose(made.iloc[[0, -1]], [1000, 300], rtol=0.1)


def test_an_unknown_country_is_refused():
    write(pd.date_range("2024-01-01", periods=30), {})
    with pytest.raises(UserError, match=r"data\.holidays=XX: .*ISO code"):
        api.forecast(*WORDS, "data.holidays=XX")


@pytest.mark.parametrize("factor", [0.1, 0.4])
def test_a_holiday_beside_a_weekly_pattern_gets_its_level_and_its_counting_noise(factor):
    days = pd.date_range(end="2026-04-13", periods=1114)
    closed = days.isin(
        pd.to_datetime(list(holidays.country_holidays("DE", years=range(2022, 2027))))
    )
    mean = 3000 * np.where(closed, factor, 1) * np.where(days.day_of_week > 4, 0.7, 1)
    values = np.random.default_rng(2).poisson(mean[:1100])
    pd.DataFrame({"date": days[:1100], "value": values}).to_csv("visits.csv", index=False)
    made = api.forecast(*WORDS, "data.holidays=DE").tables["summary"][closed[1100:]]
    np.testing.assert_allclose(made["median"], 3000 * factor, atol=2 * np.sqrt(3000 * factor))
    assert (made["upper_95"] - made["lower_95"] > 0.95 * 2 * 1.96 * np.sqrt(3000 * factor)).all()
