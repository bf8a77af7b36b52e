"""The terminal. Nothing heavy is imported until a command runs."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from outbreaklab.api import COMMANDS, command
from outbreaklab.errors import UserError

_EXAMPLES = """examples:
  outbreaklab run transfer=simulated
  outbreaklab run data=flusight model=mlp transfer=ilinet
  outbreaklab run -m model=mlp,xgboost seed=0,1
  outbreaklab forecast data=csv data.path=cases.csv horizon=4

Options are Hydra overrides, key=value. A saved config.yaml may come first.
Add --cfg to print a command's options without running it."""
_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print("outbreaklab", version("outbreaklab"))
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "outbreaklab",
        usage="outbreaklab COMMAND [-m] [key=value ...]",
        description=f"Epidemic forecasting experiments.\n\ncommands:\n{commands}",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("words", nargs="*", default=[], help=argparse.SUPPRESS)
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="sweep comma-separated values"
    )
    parser.add_argument(
        "-c", "--cfg", action="store_true", help="print the composed config and stop"
    )
    parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg, print only this part")
    parser.add_argument(
        "-i", "--info", action="store_true", help="print Hydra's search path and defaults"
    )
    parser.add_argument("-cn", "--config-name", metavar="NAME", help="start from conf/NAME.yaml")
    parser.add_argument(
        "-cd",
        "--config-dir",
        "-cp",
        "--config-path",
        type=Path,
        metavar="DIR",
        help="look for configs here too",
    )
    parser.add_argument(
        "-sc",
        "--shell-completion",
        metavar="install=SHELL",
        help="print completion for bash, zsh or fish",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and stop")
    return parser


def _without_flag_values(argv: Sequence[str]) -> tuple[list[str], str]:
    """Hydra's `--cfg job` and `--info defaults` take a value that ours may omit. Gives the latter."""
    kept, info = list[str](), "all"
    for word in (
        part
        for own in argv
        for part in (own.split("=", 1) if own.startswith(("--cfg=", "--info=")) else [own])
    ):
        if kept[-1:] in (["--info"], ["-i"]) and word in _INFO:
            info = word
        elif not (kept[-1:] in (["--cfg"], ["-c"]) and word in ("job", "all", "hydra")):
            kept.append(word)
    return kept, info


def _perform(arguments: argparse.Namespace, info: str) -> bool:
    """Returns whether the command found faults."""
    from outbreaklab.cli.display import show, show_config
    from outbreaklab.config.compose import show_hydra_info
    from outbreaklab.config.groups import composing_from

    with composing_from(arguments.config_name, arguments.config_dir):
        if arguments.info:
            show_hydra_info(info, arguments.words)
        elif arguments.cfg:
            show_config(arguments.command, arguments.words, arguments.package)
        else:
            flags = {"multirun": True} if arguments.multirun else {}
            result = command(arguments.command)(*arguments.words, **flags)
            show(result)
            return result.failed
    return False


def main(argv: Sequence[str] | None = None) -> None:
    parser, argv = _parser(), sys.argv[1:] if argv is None else argv
    if argv[:1] and argv[0] in ("-sc", "--shell-completion"):
        from outbreaklab.cli.completion import complete

        print(complete("".join(argv[1:])))
        return
    argv, info = _without_flag_values(argv or ["--help"])
    arguments = parser.parse_intermixed_args(argv)
    if arguments.multirun and arguments.command != "run":
        parser.error("-m sweeps only `run`")
    try:
        failed = _perform(arguments, info)
    except UserError as error:
        sys.exit(f"error: {error}")
    except BrokenPipeError:
        sys.stderr.close()
        return
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        # A failed copy of a folder lists every file's fault.
        reason = error.args[0][0][-1] if type(error) is shutil.Error else error.strerror or error
        sys.exit(f"error: {reason}{place}. Check the path, its permissions and free space.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
    if failed:
        sys.exit(1)
