"""Any PyTorch network as a forecaster."""

from outbreaklab.models.neural import NetworkForecaster
from outbreaklab.options import inline, options
from outbreaklab.training.architectures import TorchModule


@options
class TorchForecaster(NetworkForecaster):
    """A plain `nn.Module`, pooled over locations. A guide is in docs/your-network.md.

    It takes the options of `TorchModule`, `Training` and `PooledForecaster`.

    Example:
        >>> model = TorchForecaster(network={"_target_": "custom.tcn.TCN", "width": 32}, lr=0.001)
        >>> model.architecture.network.config["width"]
        32
    """

    architecture: TorchModule = inline(TorchModule)
