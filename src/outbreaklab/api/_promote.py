"""The `promote` command."""

from outbreaklab.config import Config
from outbreaklab.config.compose import compose
from outbreaklab.core.build import construct
from outbreaklab.errors import UserError
from outbreaklab.options import option_fields
from outbreaklab.registry import promotion
from outbreaklab.runs.result import Result
from outbreaklab.tracking.store import Tracking

_OF_THE_MODEL = ("model.", "transfer=", "transfer.", "trainer=", "trainer.", "experiment=")


def _split(words: tuple[str, ...]) -> tuple[Config, promotion.Promotion]:
    for word in words:
        if word.lstrip("+~").startswith(_OF_THE_MODEL):
            raise UserError(f"promote judges a version as it was registered. Remove {word}.")
    whole = compose(words)
    own = {key: whole.pop(key) for key in option_fields(promotion.Promotion) if key in whole}
    return whole, construct(promotion.Promotion, own, "")


def config(*words: str) -> Config:
    return _split(words)[0]


def promote(*words: str) -> Result:
    """Backtest a registered model beside its `champion`, and give it that alias if it is better."""
    shared, own = _split(words)
    if own.undo:
        return promotion.undo(construct(Tracking, shared["tracking"], "tracking"), own.undo)
    return promotion.promote(shared, own.tolerance)
