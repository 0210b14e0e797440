"""Results go to standard output or a file, and everything else to standard error."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, edges_of
from bimarkov.errors import InputError
from bimarkov.io.atomic import require_writable
from bimarkov.io.json_files import to_json
from bimarkov.io.writing import require_csv_name
from bimarkov.report.figures import picture_format
from bimarkov.report.text import state_names
from bimarkov.words import listed, printable

Columns = dict[str, Any]


def note(text: str) -> None:
    """One line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def print_json(fields: Mapping[str, Any]) -> None:
    print(to_json(dict(fields)))


def note_assumed(flags: Mapping[str, Any]) -> None:
    """Say what was chosen for any flags that were left out."""
    if flags:
        note(f"Assuming {' '.join(f'--{name} {value}' for name, value in flags.items())}.")


def check_outputs(
    inputs: Iterable[str | None], *files: str | None, tables: Sequence[str | None] = (), picture: str | None = None
) -> None:
    """Refuse, before any work, outputs that cannot be written or that would overwrite an input or each other.

    `tables` will hold CSV, and only they may be "-". None stands for a flag that was left out.
    """
    outputs = [path for path in (*files, *tables, picture) if path is not None]
    if "-" in (*files, picture):
        raise InputError("An output is -, but standard output takes the results. Give it a file of its own.")
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise InputError(f"The outputs are {listed(outputs, 'and')}. Give each a file of its own.")
    for path in filter(None, tables):
        require_csv_name(path)
    if picture is not None:
        picture_format(picture)
    existing = [name for name in inputs if name and os.path.isfile(name)]  # noqa: PTH113 (Path raises for a bad name)
    for path in (path for path in outputs if path != "-"):
        require_writable(path)
        if Path(path).is_file() and any(map(Path(path).samefile, existing)):
            raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")


def state_columns(model: Any, laws: Floats) -> Columns:
    """A column of probabilities for each state, after one for each level where levels have several phases."""
    columns = {}
    if len(model.phases) > 1 and max(model.phases) > 1:
        totals = np.add.reduceat(laws, edges_of(model.phases)[:-1], axis=1)
        columns = {f"p_{printable(label)}": total for label, total in zip(model.labels, totals.T, strict=True)}
    return columns | {f"p_{name}": law for name, law in zip(state_names(model), laws.T, strict=True)}


def stacked(tables: Sequence[Columns]) -> Columns:
    """The records' tables one below another, with a column that numbers the records if there are several."""
    if len(tables) == 1:
        return tables[0]
    lengths = [len(next(iter(table.values()))) for table in tables]
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return {"record": np.repeat(np.arange(len(tables)), lengths)} | columns
