"""The terminal. Nothing heavy is imported until a command runs."""

import argparse
import gc
import shutil
import sys
from collections.abc import Sequence

from outbreaklab.api import COMMANDS, command
from outbreaklab.errors import UserError

_EXAMPLES = """examples:
  outbreaklab run transfer=simulated
  outbreaklab run data=flusight model=mlp transfer=ilinet
  outbreaklab run -m model=mlp,xgboost seed=0,1
  outbreaklab forecast data=csv data.path=cases.csv horizon=4

Options are Hydra overrides, key=value. A saved config.yaml may come first.
Add --cfg to print a command's options without running it."""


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
    parser.add_argument("--cfg", action="store_true", help="print the composed config and stop")
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and stop")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser, argv = _parser(), sys.argv[1:] if argv is None else argv
    arguments = parser.parse_intermixed_args(argv or ["--help"])
    if arguments.multirun and arguments.command != "run":
        parser.error("-m sweeps only `run`")
    # Importing torch and MLflow makes many objects and little garbage.
    gc.set_threshold(100_000)
    try:
        from outbreaklab.cli.display import show, show_config

        if arguments.cfg:
            show_config(arguments.words)
            return
        flags = {"multirun": True} if arguments.multirun else {}
        result = command(arguments.command)(*arguments.words, **flags)
        show(result)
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
    if result.failed:
        sys.exit(1)
