"""Gathers the real data of the shipped weights into one corpus: `shipped_corpus.py MIRROR FOLDER`."""

import shutil
import sys
from pathlib import Path

import pandas as pd

_OWID_TARGETS = ["new_cases", "new_deaths", "hosp_patients", "icu_patients"]
_VISITS = {
    "us_hhs_flu_2020_2024": "influenza % of ED visits",
    "us_covid_weekly_2020_2025": "covid % of ED visits",
}


def open_sets(corpus: Path) -> list[Path]:
    """Those that are for training, and whose publisher allows any use."""
    index = pd.read_csv(corpus / "index.csv")
    chosen = index[(index["use"] == "train") & ~index["licence"].str.contains("-NC")]
    return [corpus / f"{name}.parquet" for name in chosen["name"]]


def johns_hopkins(folder: Path) -> dict[str, pd.DataFrame]:
    parts: dict[str, list[pd.DataFrame]] = {"daily": [], "weekly": []}
    for target in ("confirmed", "deaths"):
        wide = pd.read_csv(folder / f"time_series_covid19_{target}_global.csv")
        places = wide["Country/Region"] + " " + wide["Province/State"].fillna("")
        totals = wide.iloc[:, 4:].set_axis(places.rename("location")).T
        totals = totals.set_axis(pd.to_datetime(totals.index, format="mixed").rename("date"))
        for name, own in (("daily", totals), ("weekly", totals[totals.index.day_of_week == 5])):
            rows = own.diff().stack().dropna().rename("value").reset_index()
            parts[name].append(rows.assign(target=target))
    return {f"jhu_covid_{name}": pd.concat(own) for name, own in parts.items()}


def our_world_in_data(folder: Path) -> dict[str, pd.DataFrame]:
    def rows(pattern: str, targets: list[str]) -> pd.DataFrame:
        table = pd.read_csv(next(folder.glob(pattern)), parse_dates=["date"])
        return table.melt(["date", "location"], targets, "target").dropna()

    return {
        "owid_covid_daily": rows("*daily*", _OWID_TARGETS),
        "owid_covid_weekly": rows("*sundays*", [*_OWID_TARGETS, "weekly_hosp_admissions"]),
    }


def with_emergency_visits(mirror: Path) -> dict[str, pd.DataFrame]:
    """Admissions beside the visits for the same disease, since a signal must be in its target's file."""
    states = pd.read_csv(mirror / "hubs/flusight/auxiliary-data/locations.csv", dtype=str)
    visits = pd.read_parquet(mirror / "corpus/us_nssp_ed.parquet")
    visits["location"] = visits["location"].map(states.set_index("location_name")["location"])
    paired = {}
    for name, target in _VISITS.items():
        own = pd.read_parquet(mirror / "corpus" / f"{name}.parquet")
        same = (visits["target"] == target) & (visits["date"] <= own["date"].max())
        paired[name] = pd.concat([own, visits[same].dropna()])
    return paired


def main(mirror: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in open_sets(mirror / "corpus"):
        shutil.copyfile(path, folder / path.name)
    made = johns_hopkins(mirror / "jhu") | our_world_in_data(mirror / "owid")
    for name, rows in (made | with_emergency_visits(mirror)).items():
        rows.to_parquet(folder / f"{name}.parquet", index=False)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
