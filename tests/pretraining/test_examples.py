"""The simulator, the corpus, and the inputs that are made from them."""

from dataclasses import replace
from pathlib import Path

import epiweeks
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import cases
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_pinball_loss

from outbreaklab.core.calendar import DAILY, MONTHLY, WEEKLY
from outbreaklab.errors import UserError
from outbreaklab.models.foundation.context import context_at
from outbreaklab.models.foundation.inputs import encode, input_names
from outbreaklab.models.foundation.networks import ARCHITECTURES
from outbreaklab.models.foundation.pretraining.corpus import Corpus, RealPanel, read_corpus
from outbreaklab.models.foundation.pretraining.dynamics import FAMILIES
from outbreaklab.models.foundation.pretraining.examples import Mixture
from outbreaklab.models.foundation.pretraining.loop import pinball
from outbreaklab.models.foundation.pretraining.simulator import simulate
from outbreaklab.models.foundation.series import SeriesSet
from outbreaklab.transforms.quantiles import KNOTS

STEPS = np.array([1, 2, 9, 40, 70])
simulations = st.builds(
    lambda seed, family, calendar, signals: simulate(
        np.random.default_rng(seed),
        family,
        calendar,
        panels=3,
        locations=3,
        steps=130,
        signals=signals,
    ),
    st.integers(0, 10_000),
    st.sampled_from(list(FAMILIES)),
    st.sampled_from([DAILY, WEEKLY, MONTHLY]),
    st.integers(0, 2),
)


def inputs_at(series, time, steps=STEPS):
    rows = np.flatnonzero(np.isfinite(series.values[:, : time + 1]).any(axis=1))
    context = context_at(series, rows, np.full(len(rows), time))
    return next(encode(context, np.tile(steps, (len(rows), 1))))


def guesses(values, steps, signals=(), calendar=WEEKLY, first_day=0, population=np.inf):
    """By name, the values that the simple forecasts of one series add to its newest."""
    series = SeriesSet(
        calendar=calendar,
        values=np.float32([values]),
        panel=np.zeros(1, int),
        first_day=np.full(1, float(first_day)),
        signals=np.float32(signals).reshape(1, -1, len(values)),
        population=np.full(1, population),
        ceiling=np.full(1, np.inf),
    )
    inputs = inputs_at(series, len(values) - 1, np.array(steps))
    return dict(
        zip(inputs.names.guesses, (inputs.guesses * inputs.spread[..., None])[0].T, strict=True)
    )


@given(simulations, st.integers(20, 128))
def test_nothing_after_an_origin_reaches_its_inputs(series, time):
    later = np.arange(130) > time
    changed = replace(
        series,
        values=np.where(later, np.float32(7.25), series.values),
        signals=np.where(later, np.float32(3), series.signals),
    )
    assert not (series.values < 0).any()
    first, second = (inputs_at(own, time) for own in (series, changed))
    assert first.names == input_names()
    for own, other in zip(*((*s.arrays, s.anchor, s.spread) for s in (first, second)), strict=True):
        assert np.isfinite(own).all()
        np.testing.assert_array_equal(own, other)


@given(simulations)
def test_values_come_back_from_the_networks_scale(series):
    inputs = inputs_at(series, 69)
    future = np.random.default_rng(0).uniform(0, 3, inputs.steps.shape) * inputs.unit[:, None]
    back = inputs.to_values(inputs.to_outputs(future)[..., None])
    np.testing.assert_allclose(back[..., 0], future, rtol=1e-3, atol=1e-3 * inputs.unit.max())


@pytest.mark.parametrize("lead", [1, 2, 4])
@pytest.mark.parametrize("useless_first", [False, True])
def test_a_signals_lead_is_found_beside_a_useless_one(lead, useless_first):
    cause, useless = 5000 * np.exp(
        np.random.default_rng(lead).normal(0, 0.12, (2, 130)).cumsum(axis=1)
    )
    signals = [cause[lead:], useless[lead:]][:: -1 if useless_first else 1]
    made = guesses(cause[:-lead] / 2, range(1, lead + 1), signals)
    change = made["signal's gap"] + made["signal's news"] + made["second signal's news"]
    np.testing.assert_allclose(change, np.log(cause[-lead:] / cause[-lead - 1]), atol=0.04)


@pytest.mark.parametrize("lead", [5, 9, 18])
def test_a_daily_signals_lead_is_found_to_the_day(lead):
    rng, weekdays = np.random.default_rng(lead), np.resize([1.3, 1.2, 1.1, 1, 1, 0.8, 0.6], 150)
    cause = 50_000 * np.exp(rng.normal(0, 0.08, 150).cumsum())
    values = rng.poisson(cause[:-lead] / 10)
    made = guesses(values, range(1, lead + 1), [(cause * weekdays)[lead:]], DAILY)
    change = made["signal's gap"] + made["signal's news"] + made["signals' day"]
    truth = np.log(cause[-lead:] / 10 / values[-7:].mean())
    # A lead that was one day out would miss by 0.064.
    assert np.abs(change - truth).mean() < 0.04


@pytest.mark.parametrize(("system", "dated"), [("iso", 0), ("iso", 6), ("cdc", 6)])
def test_a_dip_that_keeps_to_a_weeks_number_is_found_across_a_year_of_53(system, dated):
    last = epiweeks.Week(2023, 29, system)
    weeks = [last - n for n in range(299, -1, -1)]
    first_day = np.datetime64(weeks[0].startdate()).astype(int) + dated
    values = [800 if week.week == 31 else 1000 for week in weeks]
    made = guesses(values, [1, 2, 3], first_day=first_day)
    np.testing.assert_allclose(made["usual dip"], [0, np.log(0.8), 0], atol=0.01)


def test_depletion_brings_growth_down_to_that_of_a_logistic_epidemic():
    steps, total = np.arange(1, 13), 1e5 / (1 + 1e5 * np.exp(-0.5 * np.arange(26)))
    new = np.diff(total)
    brake = guesses(new[:13], steps, population=1e5)["depletion"]
    np.testing.assert_allclose(0.5 * steps + brake, np.log(new[13:] / new[12]), atol=0.1)
    assert not guesses(new[:13], steps)["depletion"].any()


def test_earlier_years_give_a_seasons_course_and_a_dip_that_recurs():
    days = 7 * np.arange(352)
    season = 1000 * np.exp(np.sin(2 * np.pi * days / 365.2425))
    made = guesses(season[:300], [10, 30, 52])
    np.testing.assert_allclose(
        made["usual change"], np.log(season[[309, 329, 351]] / season[299]), atol=0.05
    )
    holiday = (days - days[300] + 3.5) % 365.2425 < 7
    np.testing.assert_allclose(made["usual quantile 0.5"], made["usual change"], atol=0.05)
    dips = np.random.default_rng(0).poisson(np.where(holiday, 500, 1000))
    np.testing.assert_allclose(
        guesses(dips[:300], [1, 3])["usual dip"], [np.log(0.5), 0], atol=0.07
    )


def test_the_simulator_spans_sparse_counts_and_fast_growth():
    made = simulate(np.random.default_rng(0), "exponentials", panels=400, steps=44).values
    doubles = (made[:, 1:] > 1.8 * made[:, :-1]) & (made[:, :-1] > 20)
    assert (doubles[:, 2:] & doubles[:, 1:-1] & doubles[:, :-2]).any(axis=1).mean() > 0.05
    steady = np.nanmean(simulate(np.random.default_rng(0), "steady", panels=400).values, axis=1)
    assert (steady < 1).mean() > 0.05
    assert (steady > 1000).mean() > 0.05


def test_the_loss_is_scikit_learns_pinball_loss():
    rng = np.random.default_rng(0)
    quantiles, targets = rng.normal(size=(50, 1, len(KNOTS))), rng.normal(size=(50, 1))
    theirs = [mean_pinball_loss(targets, quantiles[..., n], alpha=p) for n, p in enumerate(KNOTS)]
    ours = pinball(torch.tensor(quantiles), torch.tensor(targets), torch.ones(50, 1))
    assert float(ours) == pytest.approx(np.mean(theirs))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_quantiles_never_cross_and_only_attention_looks_across_locations(name):
    torch.manual_seed(0)
    network = ARCHITECTURES[name](16, 1)
    torch.nn.init.normal_(network.head.linear.weight, std=0.3)
    torch.nn.init.normal_(network.head.reader.shape.weight, std=0.3)
    features, guessed, by_step = map(len, input_names())
    sequence, steps = torch.randn(2, 5, 16, 6), torch.tensor(STEPS).expand(2, 5, -1)
    rest = (
        torch.randn(2, 5, features),
        steps,
        *(torch.randn(*steps.shape, n).sort().values for n in (guessed, by_step)),
    )
    made = network(sequence, *rest)
    assert made.shape == (*steps.shape, len(KNOTS))
    assert (made.diff(dim=-1) >= 0).all()
    sequence[:, 1:] = torch.randn(2, 4, 16, 6)
    unmoved = torch.allclose(network(sequence, *rest)[:, 0], made[:, 0], atol=1e-5)
    assert unmoved == (name != "attention")


def test_a_corpus_holds_only_train_sets_and_only_what_was_known():
    Path("corpus").mkdir()
    rows = cases(60).assign(as_of=lambda own: own["date"] + pd.Timedelta(days=4))
    revised = rows.assign(value=1e6, as_of=pd.Timestamp("2024-06-01"))
    pd.concat([rows, revised]).to_parquet("corpus/open.parquet")
    cases(60).to_csv("corpus/closed.csv", index=False)
    Path("corpus/index.csv").write_text("name,use\nopen,train\nclosed,test\n")
    corpus = read_corpus(Path("corpus"), "2023-07-03")
    assert (corpus.datasets, corpus.last_date) == (["open"], "2023-06-28")
    expected = rows[rows["date"] <= "2023-06-24"].pivot(
        index="location", columns="date", values="value"
    )
    np.testing.assert_array_equal(corpus.panels[0].values, expected)
    examples = Mixture(real=1).draw(np.random.default_rng(0), corpus, 500, 4)
    assert all(np.isfinite(part).all() for part in examples)


def test_a_sparse_target_keeps_its_calendar():
    rows = cases(40, ["a"])
    rows.iloc[[0, 1, 2, 3, *range(5, 40, 2)]].to_csv("sparse.csv", index=False)
    assert read_corpus(Path()).panels[0].calendar == WEEKLY


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (cases().rename(columns={"value": "cases"}), "has no column 'value'"),
        (cases().assign(date="March"), "'March' is not a date"),
        (cases().drop(columns="location"), "another value for the same location"),
        (cases(2), "no series of 8 or more values"),
    ],
)
def test_a_faulty_corpus_is_refused(rows, message):
    rows.to_csv("own.csv", index=False)
    with pytest.raises(UserError, match=message):
        read_corpus(Path())


def test_a_value_after_years_of_silence_gives_finite_examples():
    values = np.full((8, 520), np.nan, np.float32)
    values[:, :60] = values[:, 300:302] = 50
    corpus = Corpus((RealPanel("gap", WEEKLY, values, pd.Index(range(8)), 0, 1),))
    examples = Mixture(real=1, augmentation=0).draw(np.random.default_rng(0), corpus, 20_000, 1)
    assert all(np.isfinite(part).all() for part in examples)
