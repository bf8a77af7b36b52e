"""What the scripts share that write a table of results into `experiments/`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from outbreaklab.files import write_csv


def write_parts(*parts: Callable[[], Any]) -> None:
    """The rows of each part that the command line names, or of all, as `experiments/PART.csv`."""
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        table = pd.DataFrame(by_name[name]())
        print(table.to_string(index=False), flush=True)
        write_csv(table, Path(__file__).parents[1] / f"experiments/{name}.csv", digits=4)
