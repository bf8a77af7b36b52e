"""Our World in Data's COVID-19 table, by country and ISO week."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.core.calendar import DAY
from outbreaklab.data.reading import parse_dates, parse_numbers, read_sheet
from outbreaklab.data.variants.reports import WEEK

SUMMED = (
    *("new_cases", "icu_patients", "hosp_patients"),
    *("weekly_icu_admissions", "weekly_hosp_admissions", "new_tests"),
)
HIGHEST = ("total_vaccinations", "people_vaccinated", "people_fully_vaccinated")
AVERAGED = (
    *("reproduction_rate", "positive_rate", "excess_mortality", "population", "population_density"),
    *("median_age", "aged_65_older", "aged_70_older", "male_smokers", "female_smokers"),
    *("diabetes_prevalence", "cardiovasc_death_rate", "extreme_poverty", "stringency_index"),
    *("human_development_index", "life_expectancy", "gdp_per_capita"),
)
_A_SUNDAY = np.datetime64("2000-01-02")


def weekly_indicators(path: Path, extra: tuple[str, ...] = ()) -> pd.DataFrame:
    """Each week's total of `new_cases`, and the other columns as they stood on its Sunday.

    Taking Sunday's value makes a file of all days and one of Sundays agree.
    """
    return _read(
        path,
        path.stat().st_mtime_ns if path.exists() else 0,
        tuple(sorted(set(extra) - {*SUMMED, *HIGHEST, *AVERAGED})),
    )


@lru_cache(maxsize=2)
def _read(path: Path, modified: int, extra: tuple[str, ...]) -> pd.DataFrame:
    known = (*SUMMED, *HIGHEST, *AVERAGED)
    sheet = read_sheet(path, ["location", "country", "date", *known, *extra], only_expected=True)
    place = sheet.find("location", "country") or sheet.require("location")
    days = parse_dates(sheet, sheet.require("date"))
    names = ["new_cases", "population", *filter(sheet.find, known), *extra]
    rows = pd.DataFrame({name: parse_numbers(sheet, sheet.require(name)).values for name in names})
    rows = rows.reindex(columns=[*known, *extra])
    rows = rows.assign(
        country=sheet.names(place).astype(str), date=days + (_A_SUNDAY - days).astype(int) % 7 * DAY
    )
    if (twice := rows.assign(date=days).duplicated(WEEK).to_numpy()).any():
        raise sheet.fault(sheet.require("date"), twice, "is given twice for one country.")
    weeks = rows[rows["date"] == days].set_index(WEEK).sort_index()
    # The publisher writes 0 for weeks that a country did not report.
    return weeks.assign(
        new_cases=rows.groupby(WEEK)["new_cases"].sum().where(lambda total: total > 0)
    )
