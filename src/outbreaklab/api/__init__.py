"""One function per command. Each takes the command line's words and returns a `Result`."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

COMMANDS = {
    "run": "Cross-validate a config beside the baseline; -m sweeps a grid",
    "forecast": "Fit on all that is known and forecast ahead",
    "tune": "Search a model's hyperparameters, then score the winner on later folds",
    "promote": "Make a registered model the champion, if it beats the one that is",
    "diff": "Show how two results differ in config, data, code and scores",
    "compare": "Compare search methods at equal budget over seeds",
    "benchmark": "Score models over a suite of test beds",
    "pretrain": "Train weights for model=foundation on simulations and a corpus",
    "explain": "SHAP values for a run's model",
    "rank": "Rank alternatives with CRITIC weights and CoCoSo scores",
    "query": "Ask a fitted symptom network, or the symptom checklist",
    "score": "Score a hub's submitted models, and our runs beside them",
    "validate": "Check a submission against its hub's rules",
    "report": "Write one HTML file from finished runs",
    "app": "Open the web page",
    "data": "Inspect a dataset; `data list` names the sources",
    "ui": "Open MLflow; from=FOLDER first loads finished runs into it",
    "init": "Make a workspace with conf/ and dvc.yaml",
    "stage": "Run one step of the DVC pipeline (dvc.yaml calls this)",
}


def command(name: str) -> Callable[..., Any]:
    """The function of a command, imported only now."""
    return getattr(importlib.import_module(f"{__name__}._{name}"), name)


def full_config(name: str, words: Sequence[str]) -> dict[str, Any]:
    """The config that a command would run, with every default."""
    from outbreaklab.config.compose import compose
    from outbreaklab.jobs.job import Job

    module = importlib.import_module(f"{__name__}._{name}")
    if hasattr(module, "job"):
        return module.job(*words).saved_config()
    return Job(
        module.config(*words) if hasattr(module, "config") else compose(words)
    ).saved_config()


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in COMMANDS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return command(name)
