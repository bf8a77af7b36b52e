"""The multilayer perceptron."""

from dataclasses import replace

from outbreaklab.models.neural import NetworkForecaster
from outbreaklab.options import inline, options
from outbreaklab.training.architectures import Perceptron


@options
class MLP(NetworkForecaster):
    """A multilayer perceptron, pooled over locations.

    It takes the options of `Perceptron`, `Training` and `PooledForecaster`.

    Example:
        >>> model = MLP(hidden=(32,), lr=0.01)
        >>> model.architecture.hidden, model.training.lr
        ((32,), 0.01)
    """

    tags = replace(NetworkForecaster.tags, stacking=True)

    architecture: Perceptron = inline(Perceptron)
