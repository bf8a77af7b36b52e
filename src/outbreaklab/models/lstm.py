"""The encoder-decoder LSTM of Chen et al. (2021), or the same with GRU cells."""

from dataclasses import replace

from outbreaklab.models.neural import NetworkForecaster
from outbreaklab.options import inline, options
from outbreaklab.training.architectures import EncoderDecoder
from outbreaklab.training.settings import Training


@options
class LSTM(NetworkForecaster):
    """A recurrent encoder-decoder, pooled over locations.

    It takes the options of `EncoderDecoder`, `Training` and `PooledForecaster`.

    Example:
        >>> model = LSTM(cell="gru", hidden=32)
        >>> model.architecture.hidden, model.training.lr
        (32, 0.01)
    """

    tags = replace(NetworkForecaster.tags, stacking=True)

    architecture: EncoderDecoder = inline(EncoderDecoder)
    training: Training = inline(Training, lr=0.01, batch_size=64, weight_decay=1.0, steps=500)
