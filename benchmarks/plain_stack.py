"""The stack glued by hand: one Lightning fit a fold, a DataLoader, MLflow logging each epoch.

Run as a script, it is a Hydra application: python plain_stack.py -m lr=0.001,0.01
"""

import copy
import logging
import warnings
from dataclasses import dataclass, field
from itertools import pairwise

import lightning
import numpy as np
import pandas as pd
import torch
from hydra.core.config_store import ConfigStore
from lightning.pytorch.loggers import MLFlowLogger
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks import hydra_main

VALIDATION = 0.1


@dataclass
class Settings:
    path: str = "table.csv"
    store: str = "plain.db"
    kind: str = "mlp"
    hidden: list[int] = field(default_factory=lambda: [128, 64, 32, 16])
    dropout: list[float] = field(default_factory=lambda: [0.6, 0.6, 0.3, 0.3])
    lr: float = 0.001
    weight_decay: float = 0.0
    batch_size: int = 32
    epochs: int = 20
    folds: int = 10
    seeds: int = 5


class StackedEncoderDecoder(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.encoder, self.decoder = nn.LSTM(1, hidden), nn.LSTM(hidden, hidden)
        self.output = nn.Linear(hidden, 1)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        _, state = self.encoder(inputs.T[..., None])
        return self.output(self.decoder(state[0], state)[0][0])


def network(settings: Settings, inputs: int) -> nn.Module:
    if settings.kind == "lstm":
        return StackedEncoderDecoder(settings.hidden[0])
    layers: list[nn.Module] = []
    for sizes, rate in zip(pairwise([inputs, *settings.hidden]), settings.dropout, strict=True):
        layers += [nn.Linear(*sizes), nn.Tanh() if settings.kind == "tdnn" else nn.ReLU()]
        layers += [nn.Dropout(rate)] if rate else []
    return nn.Sequential(*layers, nn.Linear(settings.hidden[-1], 1))


class Regressor(lightning.LightningModule):
    def __init__(self, settings: Settings, inputs: int) -> None:
        super().__init__()
        self.settings, self.network, self.best_loss = settings, network(settings, inputs), np.inf

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        loss = nn.functional.huber_loss(self.network(batch[0]), batch[1])
        self.log("train_loss", loss, on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        loss = nn.functional.huber_loss(self.network(batch[0]), batch[1])
        self.log("validation_loss", loss)
        if loss < self.best_loss:
            self.best_loss, self.best = loss, copy.deepcopy(self.network.state_dict())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rates = {"lr": self.settings.lr, "weight_decay": self.settings.weight_decay}
        return torch.optim.AdamW(self.parameters(), fused=True, **rates)


def fit_and_score(settings: Settings, train: np.ndarray, test: np.ndarray, seed: int) -> float:
    torch.manual_seed(seed)
    scaler = StandardScaler().fit(train)
    scaled = torch.tensor(scaler.transform(train), dtype=torch.float32)
    fit, check = (
        TensorDataset(part[:, :-1], part[:, -1:])
        for part in train_test_split(scaled, test_size=VALIDATION, random_state=seed)
    )
    model, logger = (
        Regressor(settings, train.shape[1] - 1),
        MLFlowLogger("plain", tracking_uri=f"sqlite:///{settings.store}"),
    )
    logger.log_hyperparams({"lr": settings.lr, "seed": seed})
    lightning.Trainer(
        accelerator="cpu",
        max_epochs=settings.epochs,
        logger=logger,
        num_sanity_val_steps=0,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(
        model,
        DataLoader(fit, settings.batch_size, shuffle=True, drop_last=True),
        DataLoader(check, len(check)),
    )
    model.network.load_state_dict(model.best)
    with torch.no_grad():
        outputs = model.network.eval()(
            torch.tensor(scaler.transform(test)[:, :-1], dtype=torch.float32)
        )
    mae = float(
        np.abs(outputs[:, 0].numpy() * scaler.scale_[-1] + scaler.mean_[-1] - test[:, -1]).mean()
    )
    logger.log_metrics({"mae": mae})
    return mae


def cross_validate(settings: Settings) -> float:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    table = pd.read_csv(settings.path).to_numpy()
    splits = list(KFold(settings.folds, shuffle=True, random_state=0).split(table))
    with warnings.catch_warnings(action="ignore"):
        errors = [
            fit_and_score(settings, table[train], table[test], seed)
            for train, test in splits
            for seed in range(settings.seeds)
        ]
    return float(np.mean(errors))


ConfigStore.instance().store("plain", Settings)


@hydra_main.main(config_name="plain", version_base="1.3")
def main(settings: Settings) -> None:
    torch.set_num_threads(1)
    print("mae", cross_validate(settings))


if __name__ == "__main__":
    main()
