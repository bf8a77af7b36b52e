"""Finding a job's donors, and suiting them to its dataset."""

import itertools
from collections.abc import Callable
from typing import Any

from outbreaklab.config import Config
from outbreaklab.config.compose import compose
from outbreaklab.config.groups import choices
from outbreaklab.config.nested import merged
from outbreaklab.core import DAILY, WEEKLY, Dataset, Panel
from outbreaklab.core.build import instantiate
from outbreaklab.data.resampling import resampled
from outbreaklab.data.sources.base import Source
from outbreaklab.data.sources.download import Unavailable
from outbreaklab.errors import UserError

Load = Callable[[Source], Dataset]


def donor_sources(configs: Any, option: str) -> dict[str, Source]:
    """Each donor's source. One that bears the name of a `data=` choice needs only its changes."""
    if isinstance(configs, str | list):
        configs = {str(name): {} for name in ([configs] if isinstance(configs, str) else configs)}
    return {
        name: instantiate({"name": name} | _completed(name, config), f"{option}.{name}")
        for name, config in (configs or {}).items()
        if config is not None
    }


def _completed(name: str, config: Config) -> Config:
    if "_target_" in config or name not in choices("data"):
        return config
    return merged(
        compose([f"data={name}", *(["data.path=-"] if "path" in config else [])])["data"], config
    )


def chained(data: Config, option: str | None, order: Any) -> Config:
    """The same source with `option` set to each entry of `order` that precedes its own."""
    if not option:
        return {}
    own = data.get(option)
    own = [str(entry) for entry in own] if isinstance(own, list) else [str(own)]
    earlier = itertools.takewhile(lambda entry: entry not in own, map(str, order))
    return {entry: data | {option: entry} for entry in earlier}


def suited(name: str, source: Source, own: Dataset, load: Load) -> Dataset:
    donor = load(source.as_donor_for(own))
    if type(donor) is not type(own):
        raise UserError(f"Donor {name}: a panel and a table cannot teach each other.")
    if isinstance(own, Panel) and isinstance(donor, Panel) and donor.calendar != own.calendar:
        if (donor.calendar, own.calendar) != (DAILY, WEEKLY):
            raise Unavailable(
                f"Donor {name} is {donor.calendar.frequency} and the data is {own.calendar.frequency}. "
                "Choose a donor of the data's frequency, or set data.frequency=weekly for daily data."
            )
        return resampled(donor, WEEKLY)
    return donor


def brought(name: str, source: Source, own: Dataset, load: Load) -> Dataset:
    """A model's own donor, which is downloaded if need be. Without it the model is another one."""
    try:
        return suited(name, source, own, load)
    except Unavailable as error:
        raise UserError(
            f"{error} To do without this donor, set model.donors.{name}=null."
        ) from error
