"""A forecaster that shows any change in what it is given."""

import hashlib
import tempfile
from pathlib import Path

import numpy as np

from outbreaklab.core import storage
from outbreaklab.evaluation import Forecaster
from outbreaklab.options import options


@options
class Spy(Forecaster):
    """Its forecast is the last value, times a hash of every attribute of its view."""

    scale: float = 1.0

    def predict(self, view, dates):
        with tempfile.TemporaryDirectory() as folder:
            storage.save(vars(view) | {"corrections": view.corrections.value}, Path(folder))
            content = b"".join(path.read_bytes() for path in sorted(Path(folder).iterdir()))
        factor = self.scale + int(hashlib.sha256(content).hexdigest()[:8], 16) / 2**33
        spread = np.tile(0.5 + np.array(view.levels), (len(dates), 1))
        return (view.panel.last_value()[:, None, None] + 0.1) * factor * spread / 2
