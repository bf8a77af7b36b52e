"""What pages call the tables, plots and columns that files name for programs."""

import re

_TITLES = {
    "arms": "Each way of training",
    "bias": "Effect of shifting the optimum",
    "correct_by_column": "Share of right answers for each column",
    "early_scores_by_seed": "Scores in the first weeks, by seed",
    "edges": "Links of the network",
    "fallbacks": "Forecasts left to the baseline",
    "folds": "Scores by fold",
    "gain": "Gain from transfer",
    "gain_by_weeks": "Gain from transfer, by weeks of data",
    "graph": "The network",
    "history": "The search's progress",
    "hub": "Beside the hub's models",
    "hub_of_derived": "Further targets beside the hub's models",
    "importance": "Which options mattered",
    "losses": "Loss during training",
    "paired": "Paired comparisons",
    "paper_metrics": "The paper's own measures",
    "paper_scores": "Scores by the paper's protocol",
    "paper_table": "Beside the paper's table",
    "parallel_coordinates": "Each trial's options",
    "pareto": "Trade-off between the objectives",
    "phases_and_pit": "Scores by phase, and calibration",
    "probability_by_target": "Probabilities for each outcome",
    "repairs": "Values that were corrected",
    "risk_confusion": "Risk levels: forecast against observed",
    "rpi": "Relative performance index",
    "shap_bar": "Inputs' importance",
    "shap_beeswarm": "Each input's effect on each row",
    "shap_comparison": "Inputs' importance in each part",
    "shap_importance": "Inputs' importance",
    "shap_waterfall": "One forecast, input by input",
    "stability": "How firm the ranks are",
    "table_checks": "Checks of the published tables",
}
_OF_A_PART = re.compile(r"(shap_[a-z]+)_(.+)")
_COLUMNS = {
    "model_id": "model",
    "reference_date": "origin",
    "target_end_date": "date",
    "mean_abs_shap": "mean size of SHAP value",
    "p_rise": "chance of a rise",
    "doubling_time": "days to double (to halve, if negative)",
    "growth_rate": "growth rate per day",
    "p_value": "p-value",
    "rpi_pct": "index, %",
    "growth_pct": "growth, %",
    "unshared": "tasks that others lack",
    "rank_kept": "share of weightings with this rank",
}
_PATTERNS = {
    r"p_any_above_(.+)": r"chance of ever passing \1",
    r"p_above_(.+)": r"chance of being above \1",
    r"p_(.+)": r"chance: \1",
    r"delta_(.+)": r"change in \1",
    r"coverage_(\d+)": r"\1% interval covers",
    r"(lower|upper)_(\d+)": r"\1 end of \2%",
    r"(.+)_(lower|upper)_(\d+)": r"\1, \2 end of \3%",
    r"(.+)_(low|high)": r"\1, \2 end",
}
_WORDS = {"r2": "R²", "sd": "SD"} | {
    name: name.upper()
    for name in ("wis", "mae", "mse", "rmse", "mape", "mase", "rae", "auc", "shap")
}


def _spelled(name: str) -> str:
    return " ".join(_WORDS.get(word, word) for word in name.split("_")).strip()


def title(name: str) -> str:
    """Of a table or a plot, by its file's stem."""
    kind, part = own.groups() if (own := _OF_A_PART.fullmatch(name)) else (name, "")
    words = ": ".join(filter(None, (_TITLES.get(kind) or _spelled(kind), _spelled(part))))
    return words[:1].upper() + words[1:]


def heading(column: str) -> str:
    if column in _COLUMNS:
        return _COLUMNS[column]
    for pattern, words in _PATTERNS.items():
        if match := re.fullmatch(pattern, column):
            return _spelled(match.expand(words))
    return _spelled(column)
