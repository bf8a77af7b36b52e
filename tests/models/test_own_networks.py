"""Users' torch modules, optimisers, schedulers, losses and callbacks."""

import functools
from pathlib import Path

import networks
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK, cases, train
from lightning.pytorch.callbacks import EarlyStopping

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.models.mlp import MLP
from outbreaklab.models.torch_module import TorchForecaster
from outbreaklab.training.architectures import Shape
from outbreaklab.training.transfer import Rows, TrainingData, Transfer

SHAPE = Shape(inputs=8, window=3, channels=2, prediction_length=2, per_step=7)
TINY = ("model.steps=12", "model.members=1", "model.check_every=4", "cv.folds=2", *QUICK)


def data(seed, *donors):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(90, 8)).astype("f4")
    targets = (inputs[:, :2] + rng.normal(size=(90, 2))).astype("f4")
    targets[::5, 1] = np.nan
    return TrainingData(
        Rows(inputs, targets, np.arange(90) // 3), tuple(data(own).own for own in donors)
    )


def weights(model, seeds, transfer=None, donors=()):
    fits = train(
        model,
        [data(seed, *donors) for seed in seeds],
        [SHAPE] * len(seeds),
        [0] * len(seeds),
        "pinball",
        transfer,
    )
    return [fit.weights for fit in fits]


def assert_same(one, other):
    for name in one:
        np.testing.assert_allclose(one[name], other[name], atol=1e-5)


@pytest.mark.parametrize(("network", "stacks"), [(networks.Small, True), (networks.Noisy, False)])
@pytest.mark.parametrize("optimizer", [None, functools.partial(torch.optim.SGD, momentum=0.9)])
def test_each_member_learns_what_it_would_alone(network, stacks, optimizer):
    model = TorchForecaster(
        network=network, optimizer=optimizer, steps=15, members=1, batch_size=16, clip=0.5
    )
    assert model.build(SHAPE, 1).stacks() == stacks
    state = torch.get_rng_state()
    assert_same(weights(model, [1, 2])[1], *weights(model, [2]))
    assert torch.equal(state, torch.get_rng_state())


def test_frozen_layers_keep_their_weights_and_statistics():
    model = TorchForecaster(network=networks.Noisy, steps=10, members=1, batch_size=16)
    one, other = weights(model, [1, 2], Transfer(steps=10, freeze=("encoder", "norm")), donors=[3])
    assert [name for name in one if not np.array_equal(one[name], other[name])] == [
        "scale",
        "head.1.weight",
        "head.1.bias",
    ]


@pytest.mark.parametrize(
    "same",
    [
        {"trainer": {"log_every_n_steps": 9}},
        {"loss": networks.pinball},
        {"optimizer": {"_target_": "torch.optim.AdamW", "weight_decay": 0.05}},
    ],
)
def test_lightnings_own_loop_and_a_users_pinball_loss_match_our_defaults(same):
    options = {
        "hidden": (6,),
        "dropout": 0.2,
        "steps": 30,
        "check_every": 8,
        "members": 2,
        "clip": 0.1,
        "l2": 0.01,
    }
    assert_same(*weights(MLP(**options), [1]), *weights(MLP(**options, **same), [1]))


def test_a_point_loss_moves_the_median_and_keeps_the_intervals():
    skewed = data(0).own
    skewed = Rows(skewed.inputs * 0, np.exp(skewed.targets), skewed.blocks)
    outputs = []
    for loss in (None, torch.nn.MSELoss):
        model = MLP(
            hidden=(4,), steps=300, lr=0.05, members=1, validation=0, weight_decay=0, loss=loss
        )
        (fit,) = train(model, [TrainingData(skewed)], [SHAPE], [0], "pinball")
        outputs.append(fit.outputs(model, skewed.inputs[:1])[0, 0, ::2])
    observed = skewed.targets[:, 0]
    assert [own[3] for own in outputs] == pytest.approx(
        [np.median(observed), observed.mean()], rel=0.1
    )
    assert outputs[1][1] == pytest.approx(outputs[0][1], abs=0.05)


def test_a_callback_stops_each_fit_on_its_own_validation_loss():
    stopping = EarlyStopping("val_loss", patience=1, min_delta=10)
    model = MLP(steps=90, check_every=5, members=2, trainer={"callbacks": [stopping]})
    (fit,) = train(model, [data(0)], [SHAPE], [0], "pinball")
    assert list(fit.losses["step"]) == [5, 10]


@pytest.mark.parametrize(
    "model", [["model=lstm"], ["model=torch", "model.network._target_=networks.Noisy"]]
)
def test_the_command_line_reaches_the_optimiser_the_scheduler_and_the_trainer(model):
    networks.Watcher.seen.clear()
    own = [
        "model.optimizer._target_=torch.optim.SGD",
        "model.optimizer.lr=0.08",
        "model.loss._target_=torch.nn.HuberLoss",
    ]
    own += ["model.scheduler={_target_:torch.optim.lr_scheduler.StepLR,step_size:4,gamma:0.5}"]
    result = api.run(
        *model,
        *TINY,
        *own,
        "trainer.max_epochs=2",
        "trainer.callbacks=[{_target_:networks.Watcher}]",
    )
    assert networks.Watcher.seen == [(8, "SGD", 0.02, {"train_loss", "val_loss"})]
    assert api.run(str(result.out / "config.yaml"), "out=again").metrics == result.metrics
    assert not list(Path().glob("lightning_logs"))


@pytest.mark.parametrize("model", ["lstm_paper", "tdnn_paper"])
def test_options_reach_a_network_inside_another_model(model):
    networks.Watcher.seen.clear()
    words = [
        "model.optimizer._target_=torch.optim.Adam",
        "trainer.max_steps=3",
        "model.network.members=1",
    ]
    plateau = "model.scheduler._target_=torch.optim.lr_scheduler.ReduceLROnPlateau"
    api.run(
        f"model={model}",
        *words,
        plateau,
        "trainer.callbacks.mine._target_=networks.Watcher",
        "data.regions=1",
        "cv.folds=1",
        *QUICK,
    )
    assert {seen[:2] for seen in networks.Watcher.seen} == {(3, "Adam")}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["model=torch"], "model.network._target_ is required"),
        (
            ["model=torch", "model.network={_target_:torch.nn.Linear,_args_:[2,2]}"],
            r"must take shapes \(3, 8, 2\)",
        ),
        (
            ["model=torch", "model.network._target_=networks.Small", "model.network.depth=2"],
            "model.network: .*depth",
        ),
        (["model=xgboost", "trainer.max_epochs=2"], "trains none"),
        (
            ["model=xgboost", "model.optimizer._target_=torch.optim.SGD"],
            "no option model.optimizer",
        ),
        (["trainer.max_epoch=2"], "trainer: .*max_epoch"),
    ],
)
def test_mistakes_are_named(words, message):
    with pytest.raises(UserError, match=message):
        api.run(*words, "cv.folds=1", *QUICK)


def test_a_module_is_tuned_transferred_explained_and_fits_tables():
    own = ("model=torch", "model.network._target_=networks.Small", *TINY)
    search = ("model.space={network.width:{choices:[3,5]}}", "search.trials=2", "cv.folds=8")
    assert set(api.tune(*own, *search).tables["trials"]["state"]) <= {"COMPLETE", "PRUNED"}
    donors = (
        "transfer=simulated",
        "transfer.steps=5",
        "transfer.donors.simulated.worlds=1",
        "transfer.freeze=[body]",
    )
    assert "control_wis" in api.run(*own, *donors, "out=run").metrics
    assert api.explain("from=run", "explain.rows=3").table["mean_abs_shap"].max() > 0
    pd.DataFrame({"x": cases()["value"], "y": np.where(cases()["value"] > 900, "a", "b")}).to_csv(
        "t.csv", index=False
    )
    table = api.run(
        *own, "data=table", "data.path=t.csv", "data.target=y", "model.steps=80", "model.lr=0.05"
    )
    assert table.metrics["accuracy"] > 0.9
