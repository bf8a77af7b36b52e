"""`hydra.main` for the peers, whose command line Hydra 1.3 cannot build on Python 3.14."""

import argparse

from hydra import main

# From 3.14 on, argparse refuses the lazy help text of Hydra's `--shell-completion`.
argparse.ArgumentParser._check_help = lambda *_: None

__all__ = ["main"]
