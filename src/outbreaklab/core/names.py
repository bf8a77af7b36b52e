"""Locations as people call them, where the data knows them by codes."""

from collections.abc import Mapping

import pandas as pd


def named(locations: pd.Series, names: Mapping[str, str] | None) -> pd.Series:
    return locations.astype(str).map(lambda code: names.get(code, code)) if names else locations


def with_names(table: pd.DataFrame, names: Mapping[str, str] | None) -> pd.DataFrame:
    return table.assign(location=named(table["location"], names)) if "location" in table else table
