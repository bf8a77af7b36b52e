"""Fields that keep what the visitor set, through reloads, other pages and mended uploads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from outbreaklab.app.session import visit
from outbreaklab.app.wording import LABELS

NONE = ""


@dataclass(frozen=True)
class Fields:
    """The fields of a page. Each is named by an option in `LABELS`, or else given its `label`.

    A field shows its default until the visitor sets it, and again if that choice is no longer
    on offer, as a column may not be after another upload.
    """

    page: str

    def one(self, name: str, offered: Sequence[str], default: str, **look: Any) -> str:
        look.setdefault("format_func", lambda value: value or "(none)")
        return self._field(
            st.selectbox, name, default, lambda own: own in offered, options=offered, **look
        )

    def optional(self, name: str, offered: Sequence[str], default: str | None = None) -> str:
        return self.one(name, [NONE, *offered], default or NONE)

    def automatic(self, name: str, offered: Sequence[str]) -> str:
        return self.one(name, [NONE, *offered], NONE, format_func=lambda own: own or "(find out)")

    def several(
        self, name: str, offered: Sequence[str], default: Sequence[str] = (), **look: Any
    ) -> list[str]:
        def valid(own: list[str]) -> bool:
            return set(own) <= set(offered)

        return self._field(st.multiselect, name, list(default), valid, options=offered, **look)

    def text(self, name: str, **look: Any) -> str:
        return self._field(st.text_input, name, "", **look).strip()

    def count(self, name: str, most: int, **look: Any) -> int | None:
        limits: dict[str, Any] = {"min_value": 1, "max_value": most, "value": None}
        return self._field(st.number_input, name, None, **limits, **look)

    def tick(self, name: str, **look: Any) -> bool:
        return self._field(st.checkbox, name, False, **look)

    def choose(self, values: Mapping[str, Any]) -> None:
        visit().choices.update({f"{self.page}/{name}": value for name, value in values.items()})

    def any_set(self, names: Sequence[str]) -> bool:
        return any(visit().choices.get(f"{self.page}/{name}") for name in names)

    def _field(
        self,
        widget: Callable[..., Any],
        name: str,
        default: Any,
        valid: Callable[[Any], bool] = lambda _: True,
        **look: Any,
    ) -> Any:
        key, state, own = f"{self.page}/{name}", st.session_state, visit()
        value = own.choices[key] if key in own.choices and valid(own.choices[key]) else default
        if key not in state or state[key] != value:
            state[key] = value
        label = look.pop("label", None) or LABELS[name]
        return widget(
            label, key=key, on_change=lambda: own.choices.update({key: state[key]}), **look
        )
