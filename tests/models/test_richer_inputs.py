"""Static covariates and networks over all locations, on data that only they can forecast."""

import networks
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, panel_of

import outbreaklab
from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.tracking.saved_model import load_model

FILE = ("data=csv", "data.path=cases.csv", *QUICK)


def drifting(length=10, count=80):
    """Short random walks, whose drift is set by the place's density."""
    rng = np.random.default_rng(0)
    density = rng.choice([40, 900], count)
    steps = rng.normal(0, 0.1, (count, length)) + np.where(density > 100, 0.1, -0.1)[:, None]
    return pd.DataFrame(
        {
            "date": np.tile(pd.date_range("2024-01-06", periods=length, freq="7D"), count),
            "location": np.repeat([f"p{n}" for n in range(count)], length),
            "value": (10 ** rng.uniform(3, 5, (count, 1)) * np.exp(steps.cumsum(1)))
            .round()
            .ravel(),
            "density": density.repeat(length),
            "kind": np.where(density > 100, "urban", "rural").repeat(length),
        }
    )


def test_a_static_covariate_reaches_the_model_as_a_number_or_a_label_and_is_saved_with_it():
    rows = drifting()
    rows.to_csv("cases.csv", index=False)
    for column, name in (("density", "density"), ("kind", "kind is urban")):
        made = api.forecast(*FILE, "model=ridge", f"data.static=[{column}]")
        saved = load_model(made.out / "model")
        assert name in saved.model.features_.names()
        plain, repeated = (
            saved.predict(own) for own in (rows[["date", "location", "value"]], rows)
        )
        np.testing.assert_array_equal(plain["value"], made.tables["forecast"]["value"])
        np.testing.assert_array_equal(plain["value"], repeated["value"])
        urban, rural = (
            saved.predict(rows.assign(density=density, kind=kind))["value"].sum()
            for density, kind in ((900, "urban"), (40, "rural"))
        )
        assert urban > 1.2 * rural


def test_a_static_covariate_is_constant_and_known_only_once_it_is_published():
    rows = drifting(count=3)
    with pytest.raises(UserError, match="density is not constant for p0"):
        panel_of(rows.assign(density=np.r_[1, rows["density"][1:]]), static=("density",))
    late = rows.assign(density=rows["density"].where(rows["date"] > "2024-02-20"))
    panel = panel_of(late, static=("density",))
    assert panel.as_of("2024-02-17").static_names == []
    assert list(panel.as_of("2024-02-24").static_values(["density"])[:, 0]) == list(
        rows["density"][::10]
    )


def test_a_network_over_all_locations_learns_who_follows_whom():
    rng = np.random.default_rng(0)
    first, second = 5000 * np.exp(rng.normal(0, 0.3, (2, 301)))
    series = {"a": first[1:], "b": second[1:], "after a": first[:-1], "after b": second[:-1]}
    dates = pd.date_range("2018-01-06", periods=300, freq="7D")
    rows = pd.DataFrame(series, dates).round().rename_axis(index="date", columns="location")
    rows = rows.stack().rename("value").reset_index()
    shared = {"model": "torch", "members": 1, "steps": 400, "lr": 0.02, "window": 4}
    models = {
        kind.__name__: shared | {"network": kind} for kind in (networks.Graph, networks.Small)
    }
    tried = outbreaklab.backtest(rows, models, horizon=1, cv={"folds": 20, "refit_every": 20})
    wis = tried.tables["scores_by_location"].pivot(
        index="location", columns="model_id", values="wis"
    )
    assert (wis["Graph"] / wis["Small"])[["after a", "after b"]].max() < 0.7


@pytest.mark.parametrize("kind", ["Neighbours", "Graph"])
def test_such_a_network_takes_gaps_donors_and_new_locations_and_is_saved(kind):
    rows = cases().drop(index=[*range(20), 70, 71])
    rows.to_csv("cases.csv", index=False)
    words = (*FILE, "model=torch", f"model.network._target_=networks.{kind}", "model.steps=20")
    made = api.forecast(*words, "transfer=simulated", "transfer.steps=10")
    saved = load_model(made.out / "model")
    np.testing.assert_array_equal(saved.predict(rows)["value"], made.tables["forecast"]["value"])
    others = rows.replace({"location": {"NA": "new"}})
    assert set(saved.predict(others).dropna()["location"]) == {"01", "NO", "new"}
    api.run(*words, "cv.folds=2", "out=run")
    with pytest.raises(UserError, match="across_locations"):
        api.explain("from=run", "tracking=none")
