from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import QUICK, cases

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.models.foundation.pretrained_weights import PretrainedWeights
from outbreaklab.models.foundation.pretraining import loop
from outbreaklab.models.foundation.pretraining.optimizer import Muon
from outbreaklab.runs import pretraining

TINY = (
    *("recipe.architectures=[attention,mlp]", "recipe.width=16", "recipe.depth=1"),
    *("recipe.epochs=3", "recipe.epoch_updates=15", "recipe.batch_size=64", "recipe.lr=0.002"),
    "trainer.precision=32",
)


@pytest.fixture
def corpus():
    Path("corpus").mkdir()
    cases(80).to_csv("corpus/cases.csv", index=False)
    return ("corpus=corpus", "until=2023-12-31")


def test_an_interrupted_run_ends_with_the_weights_of_a_whole_one(corpus, monkeypatch):
    whole = api.pretrain(*corpus, *TINY, "out=whole")
    assert whole.run_id
    keep = pretraining._keep

    def interrupt(checkpoint, folder):
        keep(checkpoint, folder)
        if len(checkpoint.curve) == 2:
            raise UserError("stopped")

    monkeypatch.setattr(pretraining, "_keep", interrupt)
    with pytest.raises(UserError, match="stopped"):
        api.pretrain(*corpus, *TINY, "tracking=none", "out=parts")
    resumed = api.pretrain("whole/config.yaml", "tracking=none", "out=parts")
    assert resumed.notes == ["2 epochs had finished before and were kept."]
    first, second = (PretrainedWeights.read(Path(name)) for name in ("whole", "parts"))
    assert first.last_date == "2023-12-30"
    for name, tensor in first.tensors.items():
        np.testing.assert_array_equal(tensor, second.tensors[name])


def test_the_validation_loss_falls_in_every_epoch():
    words = "recipe.epoch_updates=60", "recipe.batch_size=512", "recipe.architectures=mlp"
    losses = api.pretrain(*TINY, *words, "tracking=none").tables["losses"]
    assert losses["validation"].is_monotonic_decreasing


def test_lightnings_own_limits_and_checkpoints_work():
    saving = (
        "trainer.callbacks=[{_target_:lightning.pytorch.callbacks.ModelCheckpoint,dirpath:kept}]"
    )
    made = api.pretrain(*TINY, "trainer.max_steps=20", saving, "tracking=none")
    assert made.tables["losses"]["step"].tolist() == [15, 20]
    assert [torch.load(path)["global_step"] for path in Path("kept").iterdir()] == [20]


def test_own_weights_serve_only_origins_after_their_data(corpus):
    api.pretrain(*corpus, *TINY, "tracking=none", "out=own")
    words = ["data=csv", "data.path=corpus/cases.csv", "model=foundation", *QUICK]
    own = api.run(*words, "model.weights=own", "cv.start=2023-12-30")
    assert own.metrics["wis"] != api.run(*words, "cv.start=2023-12-30").metrics["wis"]
    early = ["cv.start=2023-12-23", "cv.end=2023-12-23"]
    with pytest.raises(UserError, match="saw real data up to 2023-12-30"):
        api.run(*words, "model.weights=own", *early)
    shipped = api.run(*words, "model.weights=own", "model.fall_back=true", *early)
    assert shipped.metrics["wis"] == api.run(*words, *early).metrics["wis"]

    later = api.pretrain("start=own", *TINY[3:], "tracking=none")
    assert PretrainedWeights.read(later.out).last_date == "2023-12-30"
    with pytest.raises(UserError, match="after until=2023-06-30"):
        api.pretrain("start=own", "corpus=corpus", "until=2023-06-30", *TINY)
    api.pretrain(*corpus, *TINY, "seed=1", "tracking=none", "out=own")
    assert api.run(*words, "model.weights=own", "cv.start=2023-12-30").out != own.out


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("corpus=nowhere", "is not a folder"),
        ("recipe.epoch=3", "Did you mean epochs"),
        ("model.lr=1", "pretrain has no option model.lr"),
        ("start=nothing.safetensors", "does not exist"),
    ],
)
def test_faulty_options_are_refused(word, message):
    with pytest.raises(UserError, match=message):
        api.pretrain(word)


def test_a_torch_that_cannot_name_the_processors_features_trains_in_full_precision(monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities")
    assert loop.fast_precision("cpu") == "32-true"


@pytest.mark.parametrize(("words", "asked"), [([], "cpu"), (["model.accelerator=auto"], "auto")])
def test_fine_tuning_takes_no_gpu_unasked(corpus, monkeypatch, words, asked):
    seen, construct = [], loop.construct

    def spy(kind, values, option):
        seen.append(values["accelerator"])
        return construct(kind, values, option)

    monkeypatch.setattr(loop, "construct", spy)
    tuned = ["model=foundation", "transfer=pretrained", "model.steps=2", *words]
    api.forecast("data=csv", "data.path=corpus/cases.csv", *tuned, *QUICK)
    assert seen == [asked]


def test_the_weights_are_the_same_whichever_processes_draw_the_examples():
    words = ("recipe.epochs=2", "recipe.epoch_updates=3", "recipe.batch_size=32", "recipe.width=16")
    alone, helped = (
        api.pretrain(*words, "tracking=none", f"workers={n}", f"out=own{n}").out for n in (0, 2)
    )
    assert (alone / "weights.safetensors").read_bytes() == (
        helped / "weights.safetensors"
    ).read_bytes()


def test_a_shipped_set_is_a_start_by_its_name():
    words = ("recipe.epoch_updates=1", "recipe.epochs=1", "recipe.batch_size=8", "tracking=none")
    assert "real data up to 2019" in api.pretrain("start=2019-09-30", *words).findings[-1]


@pytest.mark.parametrize("shape", [(12, 20), (20, 12)])
def test_muon_moves_a_matrix_as_torchs_own_does(shape):
    start, *gradients = torch.randn(4, *shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    optimizers = (
        Muon([ours], 0.1, 0.2),
        torch.optim.Muon([theirs], 0.1, 0.2, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()
