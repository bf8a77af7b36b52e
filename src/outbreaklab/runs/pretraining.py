"""From a config to pretrained weights, in a folder from which an interrupted run goes on."""

import datetime as dt
import shutil
import time
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from pydantic import NonNegativeFloat, NonNegativeInt
from pydantic_core import to_jsonable_python
from tqdm.auto import tqdm

from outbreaklab.config import Config
from outbreaklab.core import storage
from outbreaklab.core.build import construct, instantiate
from outbreaklab.errors import UserError
from outbreaklab.folders import claimed
from outbreaklab.jobs.job import Job
from outbreaklab.jobs.key import digest
from outbreaklab.models.foundation.pretrained_weights import FILE_NAME, PretrainedWeights
from outbreaklab.models.foundation.pretraining.corpus import Corpus, read_corpus
from outbreaklab.models.foundation.pretraining.recipe import Recipe
from outbreaklab.models.foundation.shipped import located
from outbreaklab.options import options
from outbreaklab.runs.recording import recording, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import rounded

if TYPE_CHECKING:
    from outbreaklab.models.foundation.pretraining.loop import Checkpoint

_CHECKPOINTS = ".checkpoints"
_FILES = (FILE_NAME, "losses.csv", "corpus.csv", "config.yaml", "run.json", "metrics.json")
_SHAPE = ("architectures", "width", "depth")
_SHARED = ("seed", "trainer", "tracking", "name", "out")


@options
class Sources:
    """What pretraining learns from, beside simulations. Options: docs/pretraining.md.

    Attributes:
        emphasis: Factors for the weights of the datasets whose names match each pattern.
        start: Weights to go on from.
        workers: Processes that draw the examples, which are the same for any number.
    """

    corpus: Path | None = None
    until: dt.date | None = None
    emphasis: dict[str, NonNegativeFloat] = field(default_factory=dict)
    start: Path | None = None
    workers: NonNegativeInt | None = None


class PretrainingJob(Job):
    """A job whose config also has the `KEYS` that only `pretrain` reads."""

    KEYS = ("corpus", "until", "emphasis", "start", "workers", "recipe")

    def __init__(self, config: Config) -> None:
        own = {key: config[key] for key in self.KEYS if config.get(key) is not None}
        rest = {key: value for key, value in config.items() if key not in self.KEYS}
        super().__init__(rest | {"trainer": {}})
        self.config = config
        recipe, self.inputs = own.pop("recipe", {}), construct(Sources, own, "")
        self.start = self.inputs.start and PretrainedWeights.read(located(self.inputs.start))
        shape = {name: getattr(self.start, name) for name in _SHAPE if self.start}
        self.recipe = construct(Recipe, shape | recipe, "recipe")

    @property
    def name(self) -> str:
        return self.settings.name or f"foundation-{self.inputs.until or 'weights'}"

    def saved_config(self) -> Config:
        shared = {key: self.config[key] for key in _SHARED if self.config.get(key) is not None}
        shared |= {"out": None, "tracking": shared["tracking"] | {"uri": None}, "search": {}}
        return to_jsonable_python(vars(self.inputs) | {"recipe": self.recipe}) | shared

    def corpus(self) -> Corpus:
        folder, until = self.inputs.corpus, self.inputs.until
        if folder is None:
            return Corpus()
        return read_corpus(folder.expanduser(), str(until) if until else None, self.inputs.emphasis)

    def first_weights(self, corpus: Corpus) -> PretrainedWeights:
        """Where training starts, labelled with all the real data that its result will have seen."""
        recipe, until = self.recipe, self.inputs.until
        weights = PretrainedWeights(
            architectures=recipe.architectures, width=recipe.width, depth=recipe.depth, tensors={}
        )
        if self.start:
            weights = self.start
            for name in _SHAPE:
                if (theirs := getattr(weights, name)) != getattr(recipe, name):
                    shown = f"[{','.join(theirs)}]" if name == "architectures" else theirs
                    raise UserError(f"start={self.inputs.start} needs recipe.{name}={shown}.")
            if until and weights.last_date and weights.last_date > str(until):
                raise UserError(
                    f"start={self.inputs.start} saw real data up to {weights.last_date}, which is "
                    f"after until={until}. Start from earlier weights."
                )
        return replace(
            weights,
            last_date=max(filter(None, (weights.last_date, corpus.last_date)), default=None),
            datasets=tuple(sorted({*weights.datasets, *corpus.datasets})),
        )


def execute(job: PretrainingJob) -> Result:
    started, corpus = time.time(), job.corpus()
    weights, config = job.first_weights(corpus), job.saved_config()
    content = [corpus.fingerprint(), weights.fingerprint()]
    bounds = [own for own in config.get("trainer", {}).items() if own[0].startswith("max_")]
    key = digest([content, *(config[name] for name in ("recipe", "emphasis", "seed")), *bounds])
    out = job.out("pretrain", key)
    with claimed(out, "pretrain", _FILES, [job.inputs.start] if job.inputs.start else []):
        from outbreaklab.models.foundation.pretraining.loop import Checkpoint, fast_precision, train

        folder = out / _CHECKPOINTS / key[:16]
        start = _newest_checkpoint(folder) or Checkpoint(weights)
        given = {"_target_": "builtins.dict"} | (job.config.get("trainer") or {})
        trainer = {"accelerator": "auto"} | instantiate(given, "trainer")
        trainer.setdefault("precision", fast_precision(trainer["accelerator"]))
        with tqdm(
            desc="epochs", total=job.recipe.epochs, initial=len(start.curve), disable=None
        ) as bar:

            def after_epoch(checkpoint: Checkpoint) -> None:
                _keep(checkpoint, folder)
                bar.update()

            done = train(
                start,
                job.recipe,
                corpus,
                seed=job.settings.seed,
                workers=job.inputs.workers,
                trainer=trainer,
                after_epoch=after_epoch,
            )
        result = _described(done, corpus, out)
        if start.curve:
            result.notes.append(f"{len(start.curve)} epochs had finished before and were kept.")
        with recording(job, "pretrain", result, started) as record:
            done.weights.write(record.folder / FILE_NAME)
            record.tags = {"data": "corpus", "model": "foundation", "data_hash": content[0]}
        shutil.rmtree(out / _CHECKPOINTS)
    return tracked(job, result)


def _newest_checkpoint(folder: Path) -> Checkpoint | None:
    whole = sorted(folder.glob("epoch-*"))
    return storage.load(whole[-1]) if whole else None


def _keep(checkpoint: Checkpoint, folder: Path) -> None:
    """A checkpoint gets its name only once it is whole, and only then does the last one go."""
    earlier = list(folder.glob("epoch-*"))
    storage.save(checkpoint, folder / "draft")
    (folder / "draft").rename(folder / f"epoch-{len(checkpoint.curve):06}")
    for old in earlier:
        shutil.rmtree(old)


def _described(done: Checkpoint, corpus: Corpus, out: Path) -> Result:
    losses, weights = pd.DataFrame(list(done.curve)), done.weights
    tables = {"losses": losses}
    if corpus.panels:
        rows = [(own.dataset, len(own.values), own.weight) for own in corpus.panels]
        shares = pd.DataFrame(rows, columns=["dataset", "series", "share"]).groupby("dataset").sum()
        tables["corpus"] = shares.assign(
            share=shares["share"] / shares["share"].sum()
        ).reset_index()
    seen = (
        f"They saw real data up to {weights.last_date}, and serve forecasts from then on."
        if weights.last_date
        else "They saw only simulations, and serve forecasts from any date."
    )
    return Result(
        title=f"Pretrained {', '.join(weights.architectures)}: pinball loss by update",
        out=out,
        table=losses.tail(5),
        tables=tables,
        metrics=rounded({f"{name}_loss": done.curve[-1][name] for name in ("train", "validation")}),
        findings=[f"To use the weights: model=foundation model.weights={out / FILE_NAME}", seen],
    )
