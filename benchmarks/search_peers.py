"""What one would write without stacking: a Lightning fit for each fold, under Optuna or Hydra.

Data, features and scores are outbreaklab's, so that both sides solve the same problem.

python search_peers.py tune WORKER WORKERS TRIALS CONFIG...   one process of a search
python search_peers.py -m lr=0.001,0.01                       a Hydra multirun of sweep.yaml
"""

import copy
import json
import logging
import sys
import warnings
from itertools import pairwise
from pathlib import Path

import lightning
import numpy as np
import optuna
import torch
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend

from benchmarks import hydra_main
from outbreaklab.config.compose import compose
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.jobs.job import Job
from outbreaklab.models.pooled import PooledForecaster
from outbreaklab.options import options
from outbreaklab.search.trials import Tuning
from outbreaklab.transforms.quantiles import KNOTS

import mlflow  # isort: skip  (after outbreaklab, which turns its telemetry off)

logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
warnings.filterwarnings("ignore")
LEVELS = torch.tensor(KNOTS)[:, None]
CHECK_EVERY = 50


class Network(lightning.LightningModule):
    def __init__(self, plan, inputs, steps_ahead):
        super().__init__()
        self.plan, layers = plan, []
        for width, following in pairwise([inputs, *plan.hidden]):
            layers += [
                torch.nn.Linear(width, following),
                torch.nn.SiLU(),
                torch.nn.Dropout(plan.dropout),
            ]
        self.layers = torch.nn.Sequential(
            *layers, torch.nn.Linear(following, len(KNOTS) * steps_ahead)
        )
        self.least, self.best = np.inf, None

    def forward(self, inputs):
        return self.layers(inputs).unflatten(1, (len(KNOTS), -1))

    def training_step(self, batch):
        inputs, targets = batch
        errors = targets.nan_to_num()[:, None] - self(inputs)
        return (
            torch.maximum(LEVELS * errors, (LEVELS - 1) * errors) * targets.isfinite()[:, None]
        ).mean()

    def validation_step(self, batch):
        if (loss := self.training_step(batch).item()) < self.least:
            self.least, self.best = loss, copy.deepcopy(self.state_dict())

    def configure_optimizers(self):
        plan = self.plan
        adam = torch.optim.AdamW(
            self.parameters(), plan.lr, weight_decay=plan.weight_decay, fused=True
        )
        cosine = torch.optim.lr_scheduler.CosineAnnealingLR(adam, plan.steps)
        return [adam], [{"scheduler": cosine, "interval": "step"}]


@options
class PlainMLP(PooledForecaster):
    hidden: tuple[int, ...] = (64, 64)
    dropout: float = 0.0
    lr: float = 0.003
    weight_decay: float = 0.05
    steps: int = 600
    batch_size: int = 128

    def learn(self, models, lessons, seeds):
        for model, lesson, seed in zip(models, lessons, seeds, strict=True):
            torch.manual_seed(seed)
            rows, blocks = (
                lesson.own,
                np.random.default_rng(seed).permutation(np.unique(lesson.own.blocks)),
            )
            held = np.isin(rows.blocks, blocks[: -(-15 * len(blocks) // 100)])
            inputs, targets = torch.from_numpy(rows.inputs), torch.from_numpy(rows.targets)
            fit, check = (torch.from_numpy(np.flatnonzero(mask)) for mask in (~held, held))
            check = check[torch.randperm(len(check))[:512]]
            # Batches are cut from tensors in memory, which is far quicker than a DataLoader.
            batches = fit[torch.randint(len(fit), (self.steps, self.batch_size))]
            network = model.network_ = Network(self, inputs.shape[1], targets.shape[1])
            trainer = lightning.Trainer(
                accelerator="cpu", max_epochs=1, val_check_interval=CHECK_EVERY, barebones=True
            )
            trainer.fit(
                network,
                ((inputs[batch], targets[batch]) for batch in batches),
                torch.utils.data.DataLoader([(inputs[check], targets[check])], batch_size=None),
            )
            network.load_state_dict(network.best)

    def infer(self, inputs):
        with torch.inference_mode():
            return self.network_.eval()(torch.from_numpy(inputs)).transpose(1, 2).double().numpy()


def wis(problem, model, folds=None, seed=0):
    return cross_validate(problem, model, "plain", [seed], folds).scored["wis"].to_numpy()


def open_mlflow():
    with FileLock("mlflow.lock"):
        mlflow.set_tracking_uri("sqlite:///peer.db")
        mlflow.set_experiment("peer")


def tune(worker, workers, trials, words):
    """TPE with median pruning after each fold, in one process for each core."""
    job = Job(compose(words))
    tuning = Tuning(job.config, job.datasets)
    folds, space, seed = tuning.folds, tuning.space, job.settings.seed
    open_mlflow()

    def objective(trial):
        values = space.values(space.suggest(trial))
        model, scores = PlainMLP(steps=job.model.steps, **values), []
        with mlflow.start_run(run_name=f"trial {trial.number}"):
            mlflow.log_params(values)
            for step, fold in enumerate(reversed(range(len(folds.inner.folds)))):
                scores = [*scores, *wis(folds.inner, model, [fold], seed)]
                trial.report(np.mean(scores), step)
                if trial.should_prune():
                    raise optuna.TrialPruned
            mlflow.log_metric("wis", np.mean(scores))
        return np.mean(scores)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        storage=optuna.storages.JournalStorage(JournalFileBackend("peer.log")),
        study_name="peer",
        sampler=optuna.samplers.TPESampler(seed=seed * workers + worker),
        pruner=optuna.pruners.MedianPruner(),
        load_if_exists=True,
    )
    while len(study.get_trials(deepcopy=False)) < trials:
        study.optimize(objective, n_trials=1)
    with FileLock("mlflow.lock"), Path("ended").open("a") as ended:
        ended.write(".")
        last = ended.tell() == workers
    if last:
        winner = PlainMLP(steps=job.model.steps, **space.values(study.best_params))
        Path("score.json").write_text(json.dumps(wis(folds.held_out, winner, seed=seed).mean()))


@hydra_main.main(config_path=str(Path.cwd()), config_name="sweep", version_base="1.3")
def sweep(config):
    open_mlflow()
    with mlflow.start_run():
        values = {"lr": config.lr, "weight_decay": config.weight_decay}
        mlflow.log_params(values)
        score = wis(JOB.problem, PlainMLP(steps=JOB.model.steps, **values)).mean()
        mlflow.log_metric("wis", score)
    with Path("scores.txt").open("a") as scores:
        print(score, file=scores)


if __name__ == "__main__":
    if sys.argv[1] == "tune":
        tune(*map(int, sys.argv[2:5]), sys.argv[5:])
    else:
        # Composed first, since Hydra cannot be entered twice. This also loads the data just once.
        JOB = Job(compose(json.loads(Path("words.json").read_text())))
        sweep()
