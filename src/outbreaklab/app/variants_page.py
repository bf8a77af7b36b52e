"""The Variants page: finished transfer runs, their SHAP values, and rankings of countries."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from types import FunctionType

import pandas as pd
import streamlit as st

from outbreaklab import api
from outbreaklab.app import variant_results as results
from outbreaklab.app.display import offer, say, show_plots, show_table
from outbreaklab.app.fields import Fields
from outbreaklab.app.session import followed, unlogged, visit
from outbreaklab.app.variant_results import Tables
from outbreaklab.config.compose import compose
from outbreaklab.core import Panel
from outbreaklab.explain.plots import plot_comparison
from outbreaklab.jobs.job import CONTROL, Job, slug
from outbreaklab.report.pictures import Picture
from outbreaklab.report.ranking import plot_index
from outbreaklab.report.variants import headline_gain, plot_gain
from outbreaklab.runs.result import Result

_PAGE = "variants"
_FIELDS = Fields(_PAGE)
_EXAMPLE_VARIANTS = (2, 3, 4)
_SHOWN_INPUTS, _SHOWN_RANKS = 8, 400


def variants() -> None:
    st.title("Variants")
    left, right = st.columns([3, 1], vertical_alignment="center")
    left.write(
        "Do earlier variants help to forecast a new one, what drives those forecasts, and how "
        "do countries rank under each variant? This page shows the results in `experiments` and `outputs`."
    )
    if right.button("Use example data", help="Trains on a simulated epidemic, for about a minute."):
        visit().forget(_PAGE)
        visit().start(_PAGE, {"Backtesting": _example_transfer, "Ranking": _example_ranking})
    task = followed(_PAGE)
    say(task.faults.copy().values() if task else (), "alert")
    runs = results.finished(task.folder if task else None)
    tabs = (
        ("Transfer", "gain", "run experiment=variant_transfer", _transfer),
        ("SHAP", "shap_importance", "explain from=RUN", _shap),
        ("Country ranking", "ranking", "rank", _ranking),
    )
    for tab, (label, table, command, show) in zip(st.tabs([t[0] for t in tabs]), tabs, strict=True):
        with tab:
            found = {own.label: own for own in runs if own.has(table)}
            if not found:
                st.write(f"Nothing yet. Use the example data, or run `outbreaklab {command}`.")
                continue
            chosen = found[_FIELDS.one(label, [*found], next(iter(found)), label="Run", width=600)]
            show(chosen)
            if chosen.run:
                with st.expander("The run's notes"):
                    say([chosen.run.record["title"], *chosen.run.shared.notes], "note")


def _example_transfer(folder: Path) -> Result:
    # One process, so that the bar can follow it; fewer rows, since SHAP takes most of the time.
    quick = ["executor.workers=1", "analyses.1.rows=25"]
    return api.run("experiment=simulated_variants", *quick, *unlogged(folder))


def _example_ranking(folder: Path) -> Result:
    """Rank the example's regions by how each variant went there."""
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
    pd.concat(tables).to_csv(path := folder.with_name("simulated_regions.csv"))
    roles = ["data.id=region", "data.group=variant", "data.individuals=false", "rank.best=lowest"]
    named = ["data=table", f"data.path={path}", "name=simulated_regions"]
    return api.rank(*named, *roles, *unlogged(folder))


def _transfer(own: Tables) -> None:
    gain = own.table("gain")
    st.subheader("Did transfer help?")
    say(results.did_transfer_help(gain))
    weeks = headline_gain(gain)["scored_on"].iloc[0]
    say(
        [
            f"A ratio compares the forecasts' errors (WIS) over each variant's {weeks}. Below 1, "
            "transfer is better. Brackets hold 95% intervals: one that includes 1 shows no win.",
            "On the log scale, where small and large counts weigh alike:",
            *results.did_transfer_help(gain, "log_wis"),
        ],
        "note",
    )
    show_table(results.by_variant(gain))
    if own.has("gain_by_weeks"):
        st.html(_drawn(_gain_plot, gain, own.table("gain_by_weeks")))
    with st.expander("Against every other model"):
        show_table(headline_gain(gain))
    offer("Download the comparisons", own.path("gain"))


def _shap(own: Tables) -> None:
    importance = own.table("shap_importance").astype({"run": str})
    say(["A SHAP value is how far one input moves a forecast. It shows use, not cause."], "note")
    parts, suffix = list(importance["run"].unique()), ""
    if len(parts) > 1:
        st.html(_drawn(_shap_plot, importance))
        part = _FIELDS.one("part", parts, parts[0], label="Part", width=300)
        importance, suffix = importance[importance["run"] == part], f"_{slug(part)}"
    show_table(importance.drop(columns="run").head(_SHOWN_INPUTS))
    for kind in ("beeswarm", "waterfall"):
        if own.run and f"plots/shap_{kind}{suffix}.png" in own.run.public:
            show_plots(own.folder, f"shap_{kind}{suffix}")
    offer("Download the importances", own.path("shap_importance"))


def _ranking(own: Tables) -> None:
    ranking = own.table("ranking")
    label, period = results.name_column(ranking), ranking.columns[0]
    say(results.what_ranks_mean(ranking, own.table("weights")))
    names = ["", *sorted(ranking[label].astype(str).unique())]
    if name := _FIELDS.one("name", names, "", label="Look up a country or region", width=300):
        say(results.history_of(ranking, name))
    if period == label:
        ranks = ranking[[label, "rank", "score"]]
    else:
        periods = ranking[period].unique()
        wide = ranking.pivot(index=label, columns=period, values="rank")[periods].astype("Int64")
        ranks = wide.sort_values(periods[-1]).add_prefix("rank for ").reset_index()
    show_table(ranks, _SHOWN_RANKS)
    if "rpi_pct" in ranking and ranking["rpi_pct"].notna().any():
        st.html(_drawn(_index_plot, ranking))
    with st.expander("Scores, and how firm the ranks are"):
        show_table(ranking, _SHOWN_RANKS)
        if own.run:
            show_plots(own.folder, "stability", "weights")
    offer("Download the ranking", own.path("ranking"))


def _gain_plot(path: Path, gain: pd.DataFrame, by_weeks: pd.DataFrame) -> None:
    plot_gain(gain, by_weeks, CONTROL, path)


def _shap_plot(path: Path, importance: pd.DataFrame) -> None:
    plot_comparison(importance.pivot_table("mean_abs_shap", "input", "run", sort=False), path)


def _index_plot(path: Path, ranking: pd.DataFrame) -> None:
    plot_index(ranking, results.name_column(ranking), path)


@st.cache_data(show_spinner="Drawing", max_entries=20, hash_funcs={FunctionType: repr})
def _drawn(plot: Callable[..., None], *tables: pd.DataFrame) -> str:
    """A plot from a run's tables, since git keeps those and not the plots."""
    with tempfile.TemporaryDirectory() as folder:
        plot(path := Path(folder, f"{plot.__name__.strip('_')}.png"), *tables)
        return str(Picture.of(path).html)
