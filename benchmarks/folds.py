"""Ten folds and five seeds of one network: a whole logged run against the plain stack."""

from dataclasses import replace

from benchmarks.plain_stack import VALIDATION, Settings, cross_validate
from benchmarks.timing import row, timed, use_fastest_threads, write_table
from outbreaklab import api

UPDATES_PER_EPOCH = 20
_ONE_LAYER = {"dropout": [0.0], "lr": 0.003}
CASES = [
    ("MLP, batch 32", 10, 25, Settings()),
    ("TDNN, 14 delays", 30, 14, Settings(kind="tdnn", hidden=[10], **_ONE_LAYER)),
    ("LSTM, window 3", 3, 3, Settings(kind="lstm", hidden=[100], epochs=10, **_ONE_LAYER)),
    ("MLP, batch 512", 2, 25, Settings(batch_size=512, epochs=5, lr=0.003)),
    ("LSTM, window 28", 1, 28, Settings(kind="lstm", hidden=[100], epochs=5, **_ONE_LAYER)),
]


def table_for(settings: Settings, columns: int) -> None:
    """Just enough rows for `UPDATES_PER_EPOCH` full batches."""
    fitted_share = (1 - 1 / settings.folds) * (1 - VALIDATION)
    write_table(
        int(UPDATES_PER_EPOCH * settings.batch_size / fitted_share) + 5, columns, settings.path
    )


def our_words(settings: Settings) -> list[str]:
    """The same architecture, optimiser, updates and validation, as options."""
    shape = {
        "mlp": [f"hidden={settings.hidden}", f"dropout={settings.dropout}", "activation=relu"],
        "tdnn": [f"hidden={settings.hidden[0]}"],
        "lstm": [f"hidden={settings.hidden[0]}", "skip=false", "dropout=0"],
    }[settings.kind]
    training = [
        *(
            f"lr={settings.lr}",
            f"weight_decay={settings.weight_decay}",
            "schedule=steps",
            "members=1",
        ),
        *(f"batch_size={settings.batch_size}", f"steps={settings.epochs * UPDATES_PER_EPOCH}"),
        *(f"validation={VALIDATION}", f"check_every={UPDATES_PER_EPOCH}"),
    ]
    return [
        *("data=table", f"data.path={settings.path}", "data.target=y", f"model={settings.kind}"),
        *(f"model.{option}" for option in (*shape, *training)),
        *(f"cv.folds={settings.folds}", f"repeats={settings.seeds}", "plots=false"),
    ]


def ours(settings: Settings) -> float:
    return api.run(*our_words(settings)).metrics["mae"]


def measure() -> list[dict]:
    rows = []
    for case, target, columns, settings in CASES:
        table_for(settings, columns)
        # Imports and the creation of each store are outside the timing, on both sides.
        trial = replace(settings, epochs=2, folds=2, seeds=1)
        ours(trial)
        use_fastest_threads(cross_validate, trial)
        timings = timed(ours, settings), timed(cross_validate, settings)
        rows.append(row(f"10 folds x 5 seeds, {case}", "plain stack", target, *timings))
    return rows
