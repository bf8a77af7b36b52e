"""The Variants page: finished transfer runs, their SHAP values, and rankings of countries."""

from pathlib import Path

import pandas as pd
import streamlit as st

from outbreaklab import api
from outbreaklab.api._report import runs_under
from outbreaklab.app.display import offer, say, show_plots, show_table
from outbreaklab.app.session import scratch, unlogged, working
from outbreaklab.config.compose import compose
from outbreaklab.core import Panel
from outbreaklab.report.folders import Folder
from outbreaklab.report.variants import headline_gain
from outbreaklab.runs.job import Job, slug

_EXAMPLE = "variants-example"
_EXAMPLE_VARIANTS = (2, 3, 4)
_SHOWN_INPUTS = 8


def variants() -> None:
    st.title("Variants")
    left, right = st.columns([3, 1], vertical_alignment="center")
    left.write(
        "Do earlier variants help to forecast a new one, what drives those forecasts, and where "
        "did each variant hit hardest? This page shows the finished runs in `experiments` and `outputs`."
    )
    if right.button(
        "Use example data", help="Trains on a simulated epidemic, for about half a minute."
    ):
        _make_example()
    runs = [*runs_under([scratch() / _EXAMPLE]), *runs_under([])]
    tabs = (
        ("Transfer", "gain", "run experiment=variant_transfer", _transfer),
        ("SHAP", "shap_importance", "explain from=RUN", _shap),
        ("Country ranking", "ranking", "rank", _ranking),
    )
    for tab, (label, table, command, show) in zip(st.tabs([t[0] for t in tabs]), tabs, strict=True):
        with tab:
            found = {_label(run): run for run in runs if table in run.table_names()}
            if not found:
                st.write(f"Nothing yet. Use the example data, or run `outbreaklab {command}`.")
                continue
            run = found[st.selectbox("Run", list(found), key=f"{label} {len(found)}", width=600)]
            say([run.record["title"]])
            show(run)
            say(run.record["notes"], "note")


def _label(run: Folder) -> str:
    return f"{run.name} ({'example' if run.path.is_relative_to(scratch()) else run.place})"


def _make_example() -> None:
    with working("Backtesting") as advance:
        # One process, so that the bar can follow it; fewer rows, since SHAP takes most of the time.
        quick = ["executor.workers=1", "analyses.1.rows=25"]
        api.run("experiment=simulated_variants", *quick, *unlogged(f"{_EXAMPLE}/transfer"))
        advance("Ranking the regions", 0.95)
        table = _example_table(scratch() / "simulated_regions.csv")
        roles = ["data.id=region", "data.group=variant", "data.individuals=false"]
        named = ["data=table", f"data.path={table}", "name=simulated_regions"]
        api.rank(*named, *roles, *unlogged(f"{_EXAMPLE}/ranking"))


def _example_table(path: Path) -> Path:
    """How each variant of the example went in each region."""
    tables = []
    for variant in _EXAMPLE_VARIANTS:
        panel = Job(compose(["data=simulated_variants", f"data.variant={variant}"])).dataset
        assert isinstance(panel, Panel)
        cases = pd.DataFrame(panel.values, index=panel.series["location"].rename("region"))
        criteria = {
            "total_cases": cases.sum(axis=1),
            "peak_cases": cases.max(axis=1),
            "steepest_rise": cases.diff(axis=1).max(axis=1),
            "weeks_above_half_of_peak": cases.gt(cases.max(axis=1) / 2, axis=0).sum(axis=1),
        }
        tables.append(pd.DataFrame(criteria).assign(variant=f"variant {variant}"))
    pd.concat(tables).to_csv(path)
    return path


def _transfer(run: Folder) -> None:
    show_plots(run.path, "gain")
    show_table(headline_gain(run.table("gain")))
    offer("Download the comparisons", run.path / "gain.csv")


def _shap(run: Folder) -> None:
    importance = run.table("shap_importance")
    show_plots(run.path, "shap_comparison")
    parts = list(importance["run"].unique())
    part = st.selectbox("Part", parts, width=300) if len(parts) > 1 else None
    suffix = "" if part is None else f"_{slug(str(part))}"
    show_plots(run.path, *(f"shap_{kind}{suffix}" for kind in ("beeswarm", "waterfall")))
    own = importance if part is None else importance[importance["run"] == part]
    show_table(own.drop(columns="run").head(_SHOWN_INPUTS))
    offer("Download the importances", run.path / "shap_importance.csv")


def _ranking(run: Folder) -> None:
    show_plots(run.path, "*")
    show_table(run.table("ranking"), most=400)
    offer("Download the ranking", run.path / "ranking.csv")
