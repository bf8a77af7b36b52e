"""A model's search space, from the `space` entry of its config."""

import copy
import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from optuna import Trial
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from outbreaklab.errors import UserError, listed

Params = dict[str, Any]
"""Values by dotted option name, as Optuna holds them: a list or a mapping is its JSON text."""

_KEYS = ("low", "high", "log", "step", "choices", "when")
_FORMAT = "Write {low: 0.1, high: 1.0}, optionally with log or step, or {choices: [a, b]}."
_ABSENT = object()
_RANDOM_ATTEMPTS = 100


def _label(choice: Any) -> Any:
    return json.dumps(choice, ensure_ascii=False) if isinstance(choice, list | dict) else choice


@dataclass(frozen=True)
class Dimension:
    """One option that is searched.

    Args:
        examples: The choices, or the ends and the middle of the range.
        when: For other options, the values with which this one applies.
    """

    distribution: BaseDistribution
    examples: list[Any]
    when: dict[str, list[Any]]

    def value(self, param: Any) -> Any:
        kind = self.distribution
        if isinstance(kind, CategoricalDistribution):
            return self.examples[int(kind.to_internal_repr(param))]
        return param

    def holds(self, value: Any) -> bool:
        kind = self.distribution
        if not isinstance(kind, FloatDistribution | IntDistribution):
            return value in self.examples
        if not (isinstance(value, int | float) and kind.low <= value <= kind.high):
            return False
        steps = (value - kind.low) / kind.step if kind.step else 0
        return abs(steps - round(steps)) < 1e-8

    def params(self, rng: random.Random) -> Sequence[Any]:
        """All that it can take or, for a continuous range, one at random."""
        match self.distribution:
            case IntDistribution(low=low, high=high, step=step):
                return range(low, high + 1, step)
            case FloatDistribution(low=low, high=high, step=step) if step:
                return [min(low + n * step, high) for n in range(round((high - low) / step) + 1)]
            case FloatDistribution(low=low, high=high, log=log):
                share = rng.random()
                return [low * (high / low) ** share if log else low + share * (high - low)]
        return [_label(choice) for choice in self.examples]

    def suggest(self, trial: Trial, name: str) -> Any:
        match self.distribution:
            case IntDistribution(low=low, high=high, log=log, step=step):
                return trial.suggest_int(name, low, high, log=log, step=step)
            case FloatDistribution() as kind:
                return trial.suggest_float(name, kind.low, kind.high, log=kind.log, step=kind.step)
        return trial.suggest_categorical(name, [_label(choice) for choice in self.examples])


@dataclass(frozen=True)
class Space:
    """All the options that a search varies.

    Args:
        dimensions: By option name, each after those on which it depends.
        model: The model's options, which stand wherever nothing is searched.
    """

    dimensions: dict[str, Dimension]
    model: dict[str, Any]

    @classmethod
    def of(cls, model: dict[str, Any]) -> Self:
        entries = flat_entries(model.get("space") or {})
        waiting = {k: _dimension(k, entry) for k, entry in entries.items() if entry is not None}
        ordered: dict[str, Dimension] = {}
        while waiting:
            ready = [name for name, d in waiting.items() if not d.when.keys() & waiting.keys()]
            if not ready:
                raise UserError(f"model.space: the `when` of {listed(waiting)} form a circle.")
            ordered |= {name: waiting.pop(name) for name in ready}
        for name, dimension in ordered.items():
            for other in dimension.when.keys() - ordered.keys():
                if _at(model, other) is _ABSENT:
                    raise UserError(f"model.space.{name}.when: there is no option {other}.")
        return cls(ordered, model)

    def _applies(self, dimension: Dimension, params: Params) -> bool:
        def current(name: str) -> Any:
            searched = name in params
            return self.dimensions[name].value(params[name]) if searched else _at(self.model, name)

        return all(current(name) in values for name, values in dimension.when.items())

    def _filled(self, choose: Callable[[str, Dimension], Any]) -> Params:
        params: Params = {}
        for name, dimension in self.dimensions.items():
            if self._applies(dimension, params):
                params[name] = choose(name, dimension)
        return params

    def suggest(self, trial: Trial) -> Params:
        return self._filled(lambda name, dimension: dimension.suggest(trial, name))

    def alternatives(self, near: Params, rng: random.Random) -> Iterator[Params]:
        """Configs that differ from `near` in more and more options, and then every config."""

        def varied(chance: float, name: str, dimension: Dimension) -> Any:
            keeps = name in near and rng.random() > chance
            return near[name] if keeps else rng.choice(dimension.params(rng))

        for attempt in range(_RANDOM_ATTEMPTS):
            yield self._filled(partial(varied, (1 + attempt / 10) / len(self.dimensions)))
        yield from self._completions({}, list(self.dimensions), rng)

    def _completions(
        self, params: Params, names: list[str], rng: random.Random
    ) -> Iterator[Params]:
        if not names:
            yield params
        elif self._applies(dimension := self.dimensions[names[0]], params):
            for param in dimension.params(rng):
                yield from self._completions(params | {names[0]: param}, names[1:], rng)
        else:
            yield from self._completions(params, names[1:], rng)

    def defaults(self) -> Params | None:
        """The model's own options as a trial, if they lie in the space."""
        params: Params = {}
        for name, dimension in self.dimensions.items():
            if self._applies(dimension, params):
                if not dimension.holds(value := _at(self.model, name)):
                    return None
                params[name] = _label(value)
        return params

    def values(self, params: Params) -> dict[str, Any]:
        return {name: self.dimensions[name].value(param) for name, param in params.items()}


def identity(params: Params) -> frozenset[tuple[str, str]]:
    """Equal for equal configs, though a step's multiples may differ in their last digit."""
    return frozenset(
        (name, f"{own:.12g}" if type(own) in (int, float) else repr(own))
        for name, own in params.items()
    )


def with_options(model: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """A model's config with `values` set under their dotted names."""
    model = copy.deepcopy(model)
    for name, value in values.items():
        *path, last = name.split(".")
        node = model
        for key in path:
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        node[last] = copy.deepcopy(value)
    return model


def flat_entries(space: Any, prefix: str = "") -> dict[str, Any]:
    """Entries by dotted name. The command line nests `a.b`, and then changes what YAML spelled flat."""
    if not isinstance(space, dict):
        raise UserError(f"model.space must map option names to ranges. {_FORMAT}")
    flat: dict[str, Any] = {}
    for key, entry in space.items():
        nested = isinstance(entry, dict) and entry and not entry.keys() & set(_KEYS)
        found = flat_entries(entry, f"{prefix}{key}.") if nested else {f"{prefix}{key}": entry}
        for name, new in found.items():
            whole = not isinstance(new, dict) or "choices" in new or {"low", "high"} <= new.keys()
            flat[name] = new if whole else (flat.get(name) or {}) | new
    return flat


def _at(config: Any, name: str) -> Any:
    for key in name.split("."):
        config = config.get(key, _ABSENT) if isinstance(config, dict) else _ABSENT
    return config


def _dimension(name: str, entry: Any) -> Dimension:
    place = f"model.space.{name}"
    if not isinstance(entry, dict) or entry.keys() - set(_KEYS):
        raise UserError(f"{place}={entry} cannot be read. {_FORMAT}")
    if not isinstance(conditions := entry.get("when") or {}, dict):
        raise UserError(f"{place}.when must be written as {{option: value}}.")
    # A list is a value itself (hidden: [32]) as well as a set of values.
    when = {k: [v, *v] if isinstance(v, list) else [v] for k, v in conditions.items()}
    if "choices" in entry:
        if not (isinstance(choices := entry["choices"], list) and choices):
            raise UserError(f"{place}.choices must be a list of at least one value.")
        return Dimension(CategoricalDistribution([_label(c) for c in choices]), choices, when)
    try:
        # YAML reads 1e-3 as text.
        low, high = (float(v) if isinstance(v, str) else v for v in (entry["low"], entry["high"]))
        log, step = bool(entry.get("log")), entry.get("step")
        if isinstance(low, int) and isinstance(high, int) and not isinstance(step, float):
            whole = IntDistribution(low, high, log, step or 1)
            return Dimension(whole, [low, (low + high) // 2, high], when)
        return Dimension(
            FloatDistribution(low, high, log, step), [low, (low + high) / 2, high], when
        )
    except (KeyError, TypeError) as error:
        raise UserError(f"{place}={entry} cannot be read. {_FORMAT}") from error
    except ValueError as error:
        raise UserError(f"{place} is not a range: {error}") from error
