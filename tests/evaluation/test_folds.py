import numpy as np
import pandas as pd
import pytest
from helpers import cases, panel_of, with_vintages
from hypothesis import given
from hypothesis import strategies as st

from outbreaklab.core import Table
from outbreaklab.errors import UserError
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.folds import CrossValidation, table_splits
from outbreaklab.models.baseline import Baseline


@given(
    st.integers(1, 6),
    st.integers(1, 5),
    st.integers(1, 6),
    st.sampled_from([None, 9]),
    st.booleans(),
)
def test_origins_see_only_their_past(horizon, stride, refit_every, window, vintages):
    rows = cases(70)
    cv = CrossValidation(stride=stride, refit_every=refit_every, window=window, min_history=55)
    problem = Backtest(
        panel_of(with_vintages(rows) if vintages else rows), Baseline(), cv=cv, horizon=horizon
    )
    for fold, (origin, fit) in enumerate(
        zip(problem.folds, problem.schedule(Baseline()), strict=True)
    ):
        seen = problem.view(fold).panel
        assert seen.dates[-1] == origin.reference_date <= origin.cutoff < origin.target_dates[0]
        assert origin.horizons == tuple(range(1, horizon + 1))
        assert len(seen.dates) == (window or problem.panel.time_of(origin.reference_date) + 1)
        assert fit == fold - fold % refit_every
    assert set(np.diff([o.reference_date for o in problem.folds]).astype(int)) <= {7 * stride}
    # With vintages, the newest value is still incomplete.
    assert problem.folds[-1].target_dates[-1] == problem.panel.dates[-2 if vintages else -1]


def test_bounds_take_every_origin_between_them():
    cv = CrossValidation(start="2023-04-01", end="2023-12-31")
    dates = [str(o.reference_date) for o in Backtest(panel_of(cases()), Baseline(), cv=cv).folds]
    assert (dates[0], dates[-1], len(dates)) == ("2023-04-01", "2023-12-30", 40)


def test_a_short_file_is_refused_with_the_length_it_needs():
    with pytest.raises(UserError, match=r"cases.csv is too short.*9 weeks.*needs 16"):
        Backtest(panel_of(cases(9)), Baseline())


@given(st.integers(2, 6), st.sampled_from(["kfold", "grouped", "stratified"]), st.integers(0, 99))
def test_table_folds_partition_the_rows(folds, scheme, seed):
    frame = pd.DataFrame(
        {"x": 0.0, "y": ["a", "a", "b"] * 20, "site": (np.arange(60) // 5).astype(str)}
    )
    table = Table(
        name="t",
        frame=frame,
        features=("x",),
        target="y",
        group="site" if scheme == "grouped" else None,
    )
    splits, _ = table_splits(table, CrossValidation(scheme=scheme, folds=folds, shuffle_seed=seed))
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(60))
    for split in splits:
        assert sorted([*split.train, *split.test]) == list(range(60))
        if scheme == "grouped":
            assert not set(frame["site"][split.train]) & set(frame["site"][split.test])
        if scheme == "stratified":
            assert abs((frame["y"][split.test] == "b").sum() - 20 / folds) < 1


@pytest.mark.parametrize("line_list", [False, True])
def test_history_that_was_filled_in_later_makes_no_earlier_origin(line_list):
    rows = cases(30, ["a"])[["date", "location", "value"]].assign(as_of=lambda own: own["date"])
    dates = pd.to_datetime(rows["date"])
    earlier = rows[:1].assign(date=dates.min() - pd.Timedelta(weeks=2), as_of=dates.max())
    options = {"aggregate": "count", "frequency": "weekly"} if line_list else {}
    first, second = (
        Backtest(panel_of(own, **options), Baseline(), cv=CrossValidation(folds=99)).folds[0]
        for own in (rows, pd.concat([earlier, rows]))
    )
    assert first.reference_date == second.reference_date == dates.iloc[11]
