"""The time-delay network of Hussein et al. (2022)."""

from dataclasses import replace

from outbreaklab.models.neural import NetworkForecaster
from outbreaklab.options import inline, options
from outbreaklab.training.architectures import TimeDelay
from outbreaklab.training.settings import Training


@options
class TDNN(NetworkForecaster):
    """A time-delay network, pooled over locations. `window` is the number of delays.

    It takes the options of `TimeDelay`, `Training` and `PooledForecaster`.

    Example:
        >>> model = TDNN(window=7, hidden=10)
        >>> model.architecture.hidden, model.training.lr
        (10, 0.005)
    """

    tags = replace(NetworkForecaster.tags, stacking=True)

    architecture: TimeDelay = inline(TimeDelay)
    training: Training = inline(Training, lr=0.005)
