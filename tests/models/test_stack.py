from dataclasses import replace
from threading import Event

import numpy as np
import pytest
import torch
from helpers import train

from outbreaklab.errors import UserError
from outbreaklab.executor import threads
from outbreaklab.models.mlp import MLP
from outbreaklab.training.architectures import Shape
from outbreaklab.training.members import Batches, Member
from outbreaklab.training.trainer import train_stack
from outbreaklab.training.transfer import Rows, TrainingData, Transfer

SHAPE = Shape(inputs=5, prediction_length=2, per_step=7)


def rows_of(count, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(count, 5)).astype("f4")
    targets = (inputs[:, :2] + rng.normal(size=(count, 2))).astype("f4")
    targets[::7, 1] = np.nan
    return Rows(inputs, targets, np.arange(count) // 3)


def test_a_member_of_a_stack_matches_itself_alone():
    model = MLP(
        hidden=(24, 9),
        dropout=0.2,
        batch_size=16,
        lr=0.02,
        clip=0.3,
        l2=1e-4,
        members=2,
        steps=400,
        check_every=10,
        patience=30,
    )
    lessons = [TrainingData(rows_of(count, count)) for count in (20, 57, 400)]
    stacked = train(model, lessons, [SHAPE] * 3, [1, 2, 3], "pinball")
    stops = [committee.losses["step"].max() for committee in stacked]
    assert len(set(stops)) > 1
    assert min(stops) < 400
    for seed, (lesson, together) in enumerate(zip(lessons, stacked, strict=True), start=1):
        (alone,) = train(replace(model, members=1), [lesson], [SHAPE], [seed], "pinball")
        for name, weight in alone.weights.items():
            np.testing.assert_allclose(together.weights[name][0], weight[0], atol=1e-5)


def test_stacks_in_threads_learn_what_one_stack_would(monkeypatch):
    model, weights = MLP(hidden=(8,), batch_size=256, members=3, steps=20), []
    for share in (1, 2):
        monkeypatch.setattr(threads, "thread_share", lambda share=share: share)
        (committee,) = train(model, [TrainingData(rows_of(300))], [SHAPE], [0], "pinball")
        weights.append(committee.weights["output.weight"])
    np.testing.assert_allclose(*weights, atol=1e-5)


def test_an_interrupted_thread_stops_the_others():
    def work(task, abandoned):
        if task == "interrupted":
            started.wait()
            raise KeyboardInterrupt
        started.set()
        told.append(abandoned.wait(60))

    started, told = Event(), []
    with pytest.raises(KeyboardInterrupt):
        threads.in_threads(work, ["interrupted", "long"], 2)
    assert told == [True]


def test_training_matches_plain_torch():
    model = MLP(
        hidden=(8,), activation="tanh", validation=0, schedule="steps", batch_size=16, clip=0.5
    )
    rows, shape = rows_of(50), Shape(inputs=5, prediction_length=2)
    rows = replace(rows, targets=np.nan_to_num(rows.targets))
    member, network = Member(data=TrainingData(rows), seed=(0,)), model.build(shape, 1)
    start = network.fresh_weights(member.stream("weights"))
    (trained,) = train_stack(network, [member], model.training, loss="mse", updates=60)
    plain = torch.nn.Sequential(torch.nn.Linear(5, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))
    for layer, name in ((plain[0], "hidden1"), (plain[2], "output")):
        layer.weight.data, layer.bias.data = (
            torch.tensor(start[f"{name}.weight"].T),
            torch.tensor(start[f"{name}.bias"][0]),
        )
    optimiser = torch.optim.AdamW(
        plain.parameters(), lr=model.training.lr, weight_decay=model.training.weight_decay
    )
    for batch in Batches(member, np.arange(50), {rows: 0}, 16).take(60):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(
            plain(torch.tensor(rows.inputs[batch])), torch.tensor(rows.targets[batch])
        ).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 0.5)
        optimiser.step()
    np.testing.assert_allclose(
        trained.weights["hidden1.weight"], plain[0].weight.detach().T, atol=1e-5
    )


def test_a_diverging_member_leaves_the_others_alone():
    model, sound = MLP(steps=20, members=1), rows_of(40)
    members = [
        Member(data=TrainingData(rows), seed=(0,))
        for rows in (sound, replace(sound, inputs=sound.inputs * np.inf))
    ]
    good, bad = train_stack(
        model.build(SHAPE, 2), members, model.training, loss="pinball", updates=20
    )
    assert (good.diverged, bad.diverged) == (False, True)
    with pytest.raises(UserError, match="diverged"):
        train(model, [members[1].data], [SHAPE], [0], "pinball")


def test_the_control_makes_equal_updates_and_ignores_donors():
    model, plan = MLP(steps=30, members=1, check_every=10), Transfer(steps=20, chain=True)
    own = rows_of(60)
    lessons = [TrainingData(own, (rows_of(90, seed), rows_of(70, seed))) for seed in (1, 2)]
    helped = train(model, lessons, [SHAPE] * 2, [0, 0], "pinball", plan)
    control = train(
        model, lessons, [SHAPE] * 2, [0, 0], "pinball", plan.control_for(model).transfer
    )
    assert {fit.losses["step"].max() for fit in [*helped, *control]} == {20 + 20 + 30}
    np.testing.assert_allclose(*(fit.weights["output.weight"] for fit in control), atol=1e-6)
    assert not np.allclose(*(fit.weights["output.weight"] for fit in helped), atol=1e-3)


def test_frozen_layers_keep_the_donors_weights():
    model, donor = MLP(steps=30, members=1), rows_of(90)
    lessons = [TrainingData(rows_of(60, seed), (donor,)) for seed in (1, 2)]
    first, second = train(
        model, lessons, [SHAPE] * 2, [0, 0], "pinball", Transfer(steps=20, freeze=("hidden1",))
    )
    np.testing.assert_array_equal(first.weights["hidden1.weight"], second.weights["hidden1.weight"])
    assert not np.allclose(first.weights["hidden2.weight"], second.weights["hidden2.weight"])
    with pytest.raises(UserError, match="hidden1, hidden2, output"):
        train(model, lessons, [SHAPE] * 2, [0, 0], "pinball", Transfer(layers=("first",)))
