"""Completing commands, config groups and options in the shell, by Hydra's protocol."""

import os
import shlex
from contextlib import suppress

from outbreaklab.api import COMMANDS, full_config
from outbreaklab.errors import UserError

# Bash breaks words at "=", so only what follows it may be offered.
_BASH = """_outbreaklab() {
    local line="${COMP_LINE:0:$COMP_POINT}" offers
    local word="${line##* }"
    offers=($(COMP_LINE="$line" outbreaklab -sc query=bash 2>/dev/null))
    if [[ $word == *=* && -z ${ZSH_VERSION:-} ]]; then offers=("${offers[@]#*=}"); fi
    COMPREPLY=("${offers[@]}")
    if [[ ${offers[0]:-} == *[=.] ]]; then compopt -o nospace 2>/dev/null; fi
}
complete -o default -F _outbreaklab outbreaklab"""
_SCRIPTS = {
    "install=bash": _BASH,
    "install=zsh": f"autoload -U +X bashcompinit && bashcompinit\n{_BASH}",
    "install=fish": "complete -c outbreaklab -a '(COMP_LINE=(commandline -cp) outbreaklab -sc query=fish)'",
    "uninstall=bash": "complete -r outbreaklab",
    "uninstall=zsh": "compdef -d outbreaklab",
    "uninstall=fish": "complete -e -c outbreaklab",
}


def complete(request: str) -> str:
    """The script that installs completion, or the offers for the line in `COMP_LINE`."""
    if request.startswith("query="):
        return "\n".join(offers(os.environ.get("COMP_LINE", "")))
    if request not in _SCRIPTS:
        raise SystemExit(
            'Use: eval "$(outbreaklab -sc install=bash)", or the same for zsh or fish.'
        )
    return _SCRIPTS[request]


def offers(line: str) -> list[str]:
    """The words that could stand in place of a line's unfinished last one."""
    before, _, word = line.rpartition(" ")
    try:
        words = [own for own in shlex.split(before)[1:] if not own.startswith("-")]
    except ValueError:
        return []
    if not words or words[0] not in COMMANDS:
        return [name for name in COMMANDS if name.startswith(word)]
    from outbreaklab.config.groups import choices
    from outbreaklab.config.nested import flatten

    key, has_value, _ = word.partition("=")
    if has_value:
        return [own for name in choices(key) if (own := f"{key}={name}").startswith(word)]
    keys = ["experiment", "data", "model", "transfer", "cv", "search", "executor", "tracking"]
    with suppress(UserError):
        config = _config(words[0], words[1:])
        keys += [
            name for name in flatten(config) if ".space." not in name and "_target_" not in name
        ]
    # Up to the next dot, as Hydra does.
    cut = (
        name[: name.index(".", len(word)) + 1] if "." in name[len(word) :] else f"{name}="
        for name in keys
        if name.startswith(word)
    )
    return sorted(set(cut))


def _config(command: str, words: list[str]) -> dict:
    with suppress(UserError):
        return full_config(command, words)
    # A file's options are on offer before its path is typed.
    return full_config(command, [*words, "data.path=."])
