"""Fills the manual's tables of results from `experiments/`. Run it after `dvc repro`.

A line `<!-- table: NAME -->` stands above each such table, and NAME is a function here.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
MARKED = re.compile(r"^<!-- table: (\w+) -->\n\n(?:\|.*\n)*", re.MULTILINE)
LAST_WEEKDAY = "The same weekday last week"


def read(experiment, table, index="model_id"):
    return pd.read_csv(
        ROOT / "experiments" / experiment / "tables" / f"{table}.csv", index_col=index
    )


def shown(table, title, rows=None, columns=None, digits=2):
    """`rows` and `columns` choose, order and name them. Other rows are named as code."""
    table = table.loc[list(rows)].rename(index=rows) if rows else table.rename(index="`{}`".format)
    table = table[list(columns)].set_axis(columns.values(), axis=1) if columns else table
    cells = table.map(
        lambda own: own if isinstance(own, str) else "" if pd.isna(own) else f"{own:,.{digits}f}"
    )
    return cells.rename_axis(title).reset_index(allow_duplicates=True)


def with_interval(table, value, low, high, digits):
    def text(row):
        ends = f" ({row[low]:.{digits}f} to {row[high]:.{digits}f})" if pd.notna(row[low]) else ""
        return f"{row[value]:.{digits}f}{ends}"

    return table.apply(text, axis=1)


def code(*names):
    return {name: f"`{name}`" for name in names}


def flusight_transfer():
    table = read("flusight_transfer", "scores_by_season").pivot(
        columns="season", values="relative_wis"
    )
    rows = {
        "mlp": "MLP with transfer",
        "control": "The same updates without donors",
        "seasonal_naive": "The same week last year",
    }
    return shown(table, "Model", rows)


def daily_europe():
    board = read("daily_europe", "leaderboard")
    board[["wis", "log_wis"]] /= board.loc["seasonal_naive", ["wis", "log_wis"]]
    columns = {
        "log_wis": "Log-scale WIS",
        "wis": "WIS",
        "coverage_50": "50% interval covers",
        "coverage_95": "95%",
    }
    return shown(board.sort_values("log_wis"), "Model", columns=columns)


def variant_paper():
    table = read("variant_transfer_paper", "paper_table", "variant") / 1e6
    columns = {
        "published_transfer": "Published: transfer",
        "published_scratch": "Scratch",
        "transfer": "Ours: transfer",
        "scratch": "Scratch",
        "scratch_equal_updates": "Scratch, equal updates",
        "baseline": "Median of the training rows",
    }
    return shown(table, "Variant", {name: name for name in table.index}, columns, 1)


_SCORES = {"wis": "WIS", "log_wis": "Log-scale WIS"}


def variant_gain():
    gain = read("variant_transfer", "gain", ["against", "score"]).query("variant == 'all'")
    rows = {
        "control": "The control",
        "pooled": "One network pooled over all variants",
        "ridge": "Ridge regression",
        "baseline": "The last value",
    }
    return shown(
        with_interval(gain, "ratio", "ratio_low", "ratio_high", 2).unstack(),
        "Against",
        rows,
        _SCORES,
    )


def gain_by_variant():
    gain = read("variant_transfer", "gain", "score").query(
        "variant != 'all' and against == 'control'"
    )
    table = gain.pivot(columns="variant", values="ratio")[gain["variant"].unique()]
    return shown(table, "Against the control", _SCORES)


def hubei_paper():
    cells = read("hubei_lstm_paper", "paper_table", ["part", "model_id", "target"]).query(
        "horizon == 1"
    )
    names = {"lstm_paper": "E1D1", "e2d2": "E2D2", "baseline": "Last value"}
    columns = {
        f"Published: {names[model]}": cells["published_mae"]["ten variables"][model]
        for model in list(names)[:2]
    }
    for part in ("ten", "six"):
        columns |= {
            f"{part.title()} variables: {name}": cells["mae"][f"{part} variables"][model]
            for model, name in names.items()
        }
    rows = {
        name: name.replace("_", " ").capitalize()
        for name in ("new_cases", "total_cases", "new_deaths", "total_deaths")
    }
    return shown(pd.DataFrame(columns), "Variable", rows, digits=0)


def hubei_rolling():
    days = read("hubei_lstm", "scores_by_horizon").pivot(columns="horizon", values="relative_mae")
    rows = code("lstm") | {
        "e1d1_univariate": "E1D1, univariate",
        "e1d1": "E1D1, all ten variables",
        "seasonal_naive": LAST_WEEKDAY,
    }
    columns = {
        1: "MAE, day 1",
        2: "Day 2",
        3: "Day 3",
        "relative_wis": "WIS",
        "relative_log_wis": "Log-scale WIS",
    }
    return shown(days.join(read("hubei_lstm", "leaderboard")), "Model", rows, columns)


def jordan_paper():
    fitted = read("jordan_waves_paper", "same_day_fit", "window")["mae"].rename(
        index="stf_{}".format
    )
    rows = {f"stf_{days}": f"STF, {days} days" for days in (5, 10, 20, 30, 40)}
    rows |= {"hybrid": "Hybrid", "tdnn_paper": "TDNN", "baseline": "The last value"}
    columns = {
        "published_mae": "Published",
        "mae": "One day ahead",
        "fitted": "On the last fitted day",
    }
    return shown(
        read("jordan_waves_paper", "paper_table").assign(fitted=fitted), "Model", rows, columns
    )


def jordan_weeks():
    table = read("jordan_waves", "errors_by_period").pivot(
        columns=["period", "horizon"], values="relative_mae"
    )
    table.columns = [
        f"{'Before' if period.startswith('before') else 'Omicron'}: day 1" if day == 1 else str(day)
        for period, day in table
    ]
    table["WIS"] = read("jordan_waves", "leaderboard")["relative_wis"]
    return shown(
        table, "Model", code("hybrid", "stf", "tdnn", "ltf") | {"seasonal_naive": LAST_WEEKDAY}
    )


def search_ranks():
    ranks, columns = read("search_comparison", "ranks", "method"), {}
    for suite, rows in ranks.groupby("suite", sort=False):
        rows = rows[rows["evaluations"] == rows["evaluations"].max()]
        columns[f"{suite.title()}: rank"] = with_interval(
            rows, "mean_rank", "rank_low", "rank_high", 1
        )
        if suite == "functions":
            columns["Shifted over centred"] = (
                read("search_comparison", "bias", "method").squeeze().map("{:.1f}".format)
            )
        else:
            columns[f"{suite.title()}: error"] = rows["held_out"]
    methods = code(
        "tpe", "cmaes", "gp", "random", "shsoa", "shsoa_unbiased", "sho", "soa", "pso", "cso"
    )
    return shown(pd.DataFrame(columns), "Method", methods)


def three_layer():
    table = read("three_layer", "paper_metrics").assign(
        wis=read("three_layer", "leaderboard")["relative_wis"]
    )
    whole = {name: table[name].map("{:.0f}".format) for name in ("mean_error", "mae", "rmse")}
    columns = {
        "mean_error": "Mean error",
        "mae": "MAE",
        "rmse": "RMSE",
        "mape": "MAPE",
        "rae": "RAE",
        "wis": "Relative WIS",
    }
    return shown(table.assign(**whole), "Model", columns=columns)


def risk_levels():
    columns = {
        "accuracy": "Accuracy",
        "balanced_accuracy": "Balanced accuracy",
        "log_loss": "Log loss",
    }
    return shown(
        read("three_layer", "risk_levels"),
        "Model",
        {"three_layer": "Three layers", "baseline": "Persistence"},
        columns,
    )


def symptom_paper():
    correct = read("symptom_networks_paper", "correct_by_column", "column").sum()
    accuracy = read("symptom_networks_paper", "leaderboard")["accuracy"].map("{:.2%}".format)
    published = pd.Series({"naive_bayes": "83.52%", "tan": "87.35%", "paper_graph": "85.15%"})
    rows = {
        "baseline": "Commonest class",
        "naive_bayes": "Naive Bayes",
        "tan": "TAN",
        "paper_graph": "The paper's hill-climbed graph, given",
        "hill_climb_k2": "Hill climbing on K2, learned",
        "hill_climb_bic": "Hill climbing on BIC, learned",
    }
    table = pd.DataFrame(
        {"Correct of 1,044": correct, "Accuracy": accuracy, "Published": published}
    )
    return shown(table, "Model", rows, digits=0)


def symptom_folds():
    board = read("symptom_networks", "leaderboard", ["run", "model_id"])
    networks = [
        prefix + name for name in ("naive_bayes", "tan", "hill_climb") for prefix in ("", "neural_")
    ]
    rows = (
        {"baseline": "Baseline (class shares)"}
        | code(*networks)
        | {"logistic": "Logistic regression", "xgboost": "XGBoost"}
    )
    columns = {
        "log_loss": "Columns: log loss",
        "accuracy": "Accuracy",
        "balanced_accuracy": "Balanced accuracy",
        "pcr_log_loss": "PCR: log loss",
        "pcr_auc": "AUC",
        "pcr_calibration_error": "Calibration error",
    }
    return shown(
        board.loc["pcr"].add_prefix("pcr_").join(board.loc["symptoms"]), "Model", rows, columns, 3
    )


def weekly_questions():
    table = pd.read_csv(ROOT / "experiments/weekly_questions.csv").drop(columns="part")
    table = table[~table["figure"].str.contains("50% coverage|of its parts")]
    numbers = table[["ours", "reference"]].map(
        lambda own: f"{own:,.{0 if own >= 100 else 1 if own >= 10 else 2}f}"
    )
    table = table.assign(tasks=table["tasks"].map("{:,}".format), **numbers)
    return table.set_axis(["Data", "Figure", "Tasks", "Ours", "Reference", "Which is"], axis=1)


def known_truth():
    """From the `summary.csv` of `benchmark suite=known_truth model=ensemble repeats=3`."""
    rows = pd.read_csv(ROOT / "experiments/known_truth.csv", index_col=["model_id", "kind"])
    naive = rows.loc["baseline", "total_ratio"]
    table = rows.loc["ensemble"].assign(naive=naive)
    courses = ("fast growth", "slow growth", "flat", "declining", "turning", "all")
    columns = {
        "nowcast_ratio": "Nowcast",
        "total_ratio": "Total",
        "naive": "The baseline's total",
        "total_covered": "95% coverage of the total",
        "growth_covered": "And of growth",
        "called_growing": "Called growing",
        "called_declining": "Called declining",
        "split_gap": "Gap when split",
    }
    return shown(table, "Course", {name: name.capitalize() for name in courses}, columns)


def known_decisions():
    """From the same `summary.csv`, and its `seasons.csv`."""
    rows = pd.read_csv(ROOT / "experiments/known_truth.csv", index_col=["model_id", "kind"])
    own, seasons = rows.loc["ensemble", "all"], pd.read_csv(ROOT / "experiments/known_seasons.csv")
    mean = seasons.query("model_id == 'ensemble'").mean(numeric_only=True)
    names = {"averted": "Cases averted", "beds": "Beds in use", "earlier_r": "R two weeks earlier"}
    cells = {
        label: (f"{own[f'{name}_ratio']:.2f} times the truth", own[f"{name}_covered"])
        for name, label in names.items()
    } | {
        "Intensity": (f"{mean['band_bias']:+.2f} bands", mean["band_covered"]),
        "Chance of an onset": (f"{mean['onset_bias']:+.2f}", np.nan),
        "Alarms": (
            f"{mean['unusual_found']:.0%} of outbreaks, and {mean['unusual_false']:.1%} of other places",
            np.nan,
        ),
    }
    return shown(
        pd.DataFrame(cells, ["Result", "95% coverage"]).T, "Figure", {own: own for own in cells}
    )


def alarms():
    table = pd.read_csv(ROOT / "experiments/alarms.csv").query("method != 'p < 0.01'")
    methods = table["method"].map({"farrington": "Farrington", "equal": "ours"})
    table.index = table["baselines"].str.capitalize() + ", " + methods
    columns = {
        "false_alarms": "False alarms",
        "found": "Outbreaks found",
        "found_at_once": "In their first week",
    }
    table[list(columns)] = table[list(columns)].map("{:.1%}".format)
    columns["delay"] = "Mean delay of those found, weeks"
    return shown(table, "Series, method", {own: own for own in table.index}, columns)


def bands():
    columns = {
        "rps": "Bands: ranked probability score",
        "naive_rps": "Naive",
        "onset_brier": "Onsets: Brier score",
        "naive_onset_brier": "Naive, which is the share that came",
        "onset_chance": "Mean chance given",
    }
    return shown(
        pd.read_csv(ROOT / "experiments/bands.csv", index_col="dataset"), "Dataset", None, columns
    )


HUB_SEASONS = {
    "flusight_2023": "FluSight 2023-24",
    "flusight_2024": "FluSight 2024-25",
    "covidhub_2024": "CovidHub 2024-25",
    "respicast_ili_2024": "RespiCast ILI 2024-25",
    "respicast_covid_2024": "RespiCast COVID-19 2024-25",
}
RATIOS = ["relative_wis", "relative_log_wis"]
_BESIDE_A_HUB = {
    "relative_wis": "WIS",
    "relative_log_wis": "On the log scale",
    "coverage_95": "95% interval covers",
    "baseline": "The naive baseline's WIS",
}


def beds(model):
    """`beds.csv` from `benchmark` on every suite, with a column that marks the held-out beds."""
    return pd.read_csv(ROOT / "experiments/suites.csv", index_col="bed").query("model_id == @model")


def geometric_mean(table):
    return np.exp(np.log(table).mean())


def both_ratios(table):
    return table.apply(lambda row: " / ".join(f"{row[name]:.2f}" for name in RATIOS), axis=1)


def on_hubs(model):
    table = beds(model).loc[list(HUB_SEASONS)]
    return pd.concat([table, geometric_mean(table[RATIOS]).to_frame("mean").T])


def hub_headline():
    table = on_hubs("ensemble").assign(baseline=on_hubs("baseline")["relative_wis"])
    return shown(table, "Hub, season", HUB_SEASONS | {"mean": "Geometric mean"}, _BESIDE_A_HUB)


def hub_members():
    table = pd.DataFrame({"`foundation` alone": both_ratios(on_hubs("foundation"))})
    for shift in ("earlier", "later"):
        own = beds("ensemble").query("kind == @shift")[RATIOS]
        own.index = own.index.str.removesuffix(f"_{shift}")
        own.loc["mean"] = geometric_mean(own)
        table[f"The ensemble, dates six weeks {shift}"] = both_ratios(own)
    return shown(table, "Hub, season", HUB_SEASONS | {"mean": "Geometric mean"})


def libraries():
    rows = pd.concat(
        [
            pd.read_csv(ROOT / "experiments/libraries.csv", index_col="bed"),
            beds("ensemble"),
            beds("baseline"),
        ]
    )
    by_model = rows.loc[list(HUB_SEASONS)].groupby("model_id")
    table = (
        by_model[RATIOS].apply(geometric_mean).join(by_model[["coverage_95", "fallback"]].mean())
    )
    names = {
        "ensemble": "The default, not tuned here",
        "mlp": "`mlp`",
        "xgboost": "`xgboost`",
        "nhits": "neuralforecast's `NHITS`",
        "nf_lstm": "neuralforecast's `LSTM`",
        "tide": "Darts' `TiDEModel`",
        "darts_trees": "Darts' `XGBModel`",
        "baseline": "The naive baseline",
    }
    columns = {key: name for key, name in _BESIDE_A_HUB.items() if key != "baseline"}
    order = {name: names[name] for name in table.sort_values("relative_wis").index}
    return shown(table, "Model", order, columns | {"fallback": "Left to the baseline"})


def contests():
    own = beds("ensemble").query("kind in ('contest', 'held_out_contest')")
    table = own[[*RATIOS, "coverage_95"]].assign(baseline=beds("baseline")["relative_wis"])
    names = {bed: f"`{bed}`{'*' * (kind != 'contest')}" for bed, kind in own["kind"].items()}
    means = {"mean": table, "held_out": table.loc[own.index[own["kind"] != "contest"]]}
    for name, rows in means.items():
        table.loc[name] = geometric_mean(
            rows.loc[rows.index.isin(names)].drop(columns="coverage_95")
        )
    rows = names | {"mean": "Geometric mean", "held_out": "Of those marked *"}
    return shown(table, "Contest", rows, _BESIDE_A_HUB)


def coverage_by_weeks():
    rows = pd.read_csv(ROOT / "experiments/coverage.csv").dropna()
    covered = (rows["tasks"] * rows["coverage_95"]).groupby(rows["weeks"]).sum()
    tasks = rows.groupby("weeks")["tasks"].sum()
    table = pd.DataFrame(
        {"Tasks": tasks.map("{:,}".format), "95% interval covers": covered / tasks}
    )
    names = {"all": "All", "onset": "Onsets", "christmas": "Christmas week and the next"}
    return shown(table, "Weeks", names)


def year_ahead():
    table = pd.read_csv(ROOT / "experiments/year_ahead.csv", index_col="dataset")
    names = code(*table.index) | {"mean": "Geometric mean"}
    table.loc["mean"] = geometric_mean(table[RATIOS])
    columns = {key: name for key, name in _BESIDE_A_HUB.items() if key != "baseline"}
    return shown(table, "Dataset", names, columns)


def kinds_of_bed():
    names = {
        "suite": "The corpus' `suite.csv`",
        "short": "4 to 26 weeks of history",
        "lone": "Lone series",
        "emerging": "Emerging outbreaks",
        "daily": "Daily",
        "sparse": "Sparse counts",
        "monthly": "Monthly",
    }
    own, held_out = (
        beds("ensemble").query(rows).groupby("kind") for rows in ("~held_out", "held_out")
    )
    table = pd.DataFrame(
        {
            "Beds": own.size().astype(str),
            "Score": both_ratios(own[RATIOS].apply(geometric_mean)),
            "The worst WIS": own["relative_wis"].max(),
            "95% interval covers": own["coverage_95"].mean(),
            "On 1 or 2 held-out beds": both_ratios(held_out[RATIOS].apply(geometric_mean)),
        }
    )
    return shown(table, "Kind", names)


def markdown(table):
    header, *body = (
        f"| {' | '.join(map(str, row))} |".replace("  ", " ")
        for row in [table.columns, *table.to_numpy()]
    )
    return "\n".join([header, "|---" * table.shape[1] + "|", *body, ""])


def filled(text):
    return MARKED.sub(
        lambda found: f"<!-- table: {found[1]} -->\n\n{markdown(globals()[found[1]]())}", text
    )


if __name__ == "__main__":
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        page.write_text(filled(page.read_text("utf-8")), "utf-8")
