"""neuralforecast's and Darts' networks in the shapes of ours, through the adapters."""

from outbreaklab.evaluation import Forecaster
from outbreaklab.models.adapters.darts import Darts
from outbreaklab.models.adapters.neuralforecast import NeuralForecast
from outbreaklab.transforms.quantiles import KNOTS

_HORIZON, _ALL_SERIES = 4, 1024


def neuralforecast(
    kind: str, hidden: int, *, window: int, steps: int, batch_size: int, lr: float
) -> Forecaster:
    from neuralforecast.losses.pytorch import MQLoss
    from neuralforecast.models import LSTM, MLP

    recurrent = {"encoder_hidden_size": hidden, "decoder_hidden_size": hidden}
    network, shape = {
        "mlp": (MLP, {"num_layers": 2, "hidden_size": hidden}),
        "lstm": (LSTM, {"encoder_n_layers": 1} | recurrent),
    }[kind]
    model = network(
        h=_HORIZON,
        input_size=window,
        loss=MQLoss(quantiles=list(KNOTS)),
        max_steps=steps,
        learning_rate=lr,
        num_lr_decays=3,
        batch_size=_ALL_SERIES,
        windows_batch_size=batch_size,
        scaler_type="identity",
        accelerator="cpu",
        **shape,
    )
    return NeuralForecast(model=model, roots=True)


def darts(
    kind: str, hidden: int, *, window: int, steps: int, batch_size: int, lr: float
) -> Forecaster:
    """Darts has no plain MLP, but N-BEATS with one block is one."""
    from darts.models import BlockRNNModel, NBEATSModel
    from darts.utils.likelihood_models.torch import QuantileRegression

    one_block = {"num_stacks": 1, "num_blocks": 1, "num_layers": 2, "layer_widths": hidden}
    network, shape = {
        "mlp": (NBEATSModel, one_block),
        "lstm": (BlockRNNModel, {"model": "LSTM", "hidden_dim": hidden}),
    }[kind]
    model = network(
        window,
        _HORIZON,
        likelihood=QuantileRegression(list(KNOTS)),
        batch_size=batch_size,
        optimizer_kwargs={"lr": lr},
        pl_trainer_kwargs={"accelerator": "cpu", "max_steps": steps},
        **shape,
    )
    return Darts(model=model, roots=True)


PEERS = {"neuralforecast": neuralforecast, "darts": darts}
