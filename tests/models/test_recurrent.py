from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import QUICK, cases, train

from outbreaklab import api
from outbreaklab.models.lstm import LSTM
from outbreaklab.models.tdnn import TDNN
from outbreaklab.tracking.saved_model import load_model
from outbreaklab.training.architectures import Shape
from outbreaklab.training.recurrent import StackedGRU, StackedLSTM
from outbreaklab.training.transfer import Rows, TrainingData


@pytest.mark.parametrize(("length", "varying"), [(3, 4), (28, 1), (3, 0)])
@pytest.mark.parametrize(
    ("ours", "theirs"), [(StackedLSTM, torch.nn.LSTM), (StackedGRU, torch.nn.GRU)]
)
def test_stacked_cells_match_torch_in_outputs_and_gradients(ours, theirs, length, varying):
    torch.manual_seed(0)
    layer, inputs = ours(3, 4, 6), torch.randn(3, length, 5, 4)
    for weight in layer.parameters():
        torch.nn.init.uniform_(weight, -0.5, 0.5)
    inputs[..., varying:] = inputs[:, :1, :, varying:].clone()
    steps, state = layer(inputs.mT[:, :, :varying].unbind(1), inputs.mT[:, 0, varying:], None)
    outputs = torch.stack(steps, dim=1).mT
    outputs.square().sum().backward()
    for member in range(3):
        plain = theirs(4, 6)
        weights = (
            layer.weight_ih[member],
            layer.weight_hh[member],
            layer.bias[member, 0],
            0 * layer.bias[member, 0],
        )
        plain.load_state_dict(dict(zip(plain.state_dict(), weights, strict=True)))
        expected, final = plain(inputs[member])
        expected.square().sum().backward()
        torch.testing.assert_close(outputs[member], expected)
        torch.testing.assert_close(state[-1][member].T, final[-1].squeeze(0))
        torch.testing.assert_close(
            layer.weight_hh.grad[member], plain.weight_hh_l0.grad, atol=1e-4, rtol=1e-4
        )


@pytest.mark.parametrize(
    ("depth", "series", "count"),
    [(1, 10, 125_810), (2, 10, 286_610), (1, 1, 121_301), (2, 1, 282_101)],
)
def test_the_papers_networks_have_its_parameter_counts(depth, series, count):
    shape = Shape(
        inputs=3 * series, window=3, channels=series, prediction_length=3, per_step=series
    )
    assert (
        sum(
            weight.numel()
            for weight in LSTM(hidden=100, depth=depth, skip=False).build(shape, 1).parameters()
        )
        == count
    )


@pytest.mark.parametrize(
    "model", [LSTM(hidden=5, depth=2, dropout=0.1), LSTM(hidden=5, cell="gru"), TDNN()]
)
def test_a_stacked_member_matches_itself_alone(model):
    model, rng = (
        replace(model, steps=30, members=1, batch_size=8, check_every=10),
        np.random.default_rng(0),
    )
    shape = Shape(inputs=17, window=8, channels=2, prediction_length=2, per_step=7)
    lessons = [
        TrainingData(Rows(rng.normal(size=(n, 17)), rng.normal(size=(n, 2)), np.arange(n)))
        for n in (30, 70)
    ]
    together = train(model, lessons, [shape] * 2, [0, 1], "pinball")[1]
    (alone,) = train(model, lessons[1:], [shape], [1], "pinball")
    for name, weight in alone.weights.items():
        np.testing.assert_allclose(together.weights[name], weight, atol=1e-5)


def test_transfer_between_regions_freezes_the_encoder():
    cases(60, list("abcd"), "D").to_csv("cases.csv", index=False)
    words = [
        "data=csv",
        "data.path=cases.csv",
        "model=lstm",
        "model.steps=5",
        "model.hidden=4",
        "horizon=2",
    ]
    words += [
        "transfer=regions",
        "transfer.order=[c,d]",
        "transfer.steps=5",
        "transfer.freeze=[encoder1]",
    ]
    outs = [api.forecast(*words, f"data.locations={place}", *QUICK).out for place in "ab"]
    first, second = (load_model(out / "model").model.networks_.weights for out in outs)
    np.testing.assert_array_equal(first["encoder1.weight_hh"], second["encoder1.weight_hh"])
    assert not np.array_equal(first["decoder1.weight_hh"], second["decoder1.weight_hh"])
