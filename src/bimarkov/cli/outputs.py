"""Results go to standard output or a file, and everything else to standard error."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.errors import InputError
from bimarkov.io.atomic import require_writable
from bimarkov.io.model_files import to_json
from bimarkov.io.writing import require_csv_name
from bimarkov.models.levels import level_of_states
from bimarkov.report.figures import picture_format
from bimarkov.report.text import state_names
from bimarkov.words import printable

Columns = dict[str, Any]


def note(text: str) -> None:
    """One line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def print_json(fields: Mapping[str, Any]) -> None:
    print(to_json(dict(fields)))


def check_output(path: str | None, inputs: Iterable[str]) -> None:
    """Refuse, before any long work, a file that cannot be written or that is one of the inputs."""
    if path is None or path == "-":
        return
    require_writable(path)
    for name in inputs:
        if Path(path).is_file() and Path(name).exists() and Path(path).samefile(name):
            raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")


def check_table_output(path: str | None, inputs: Iterable[str]) -> None:
    """The same for a file that will hold CSV."""
    require_csv_name(path or "-")
    check_output(path, inputs)


def check_outputs(inputs: Sequence[str], picture: str | None, *others: str | None) -> None:
    """The same for a picture and some other files, none of which may be standard output."""
    paths = [path for path in (picture, *others) if path]
    if "-" in paths or len({Path(path).resolve() for path in paths}) < len(paths):
        raise InputError(f"The outputs are {', '.join(paths)}. Give each a file of its own.")
    if picture:
        picture_format(picture)
    for path in paths:
        check_output(path, inputs)


def state_columns(model: Any, laws: Floats) -> Columns:
    """A column of probabilities for each state, after one for each level where levels have several phases."""
    columns = {}
    if len(model.phases) > 1 and max(model.phases) > 1:
        totals = np.add.reduceat(laws, np.cumsum([0, *model.phases[:-1]]), axis=1)
        columns = {f"p_{printable(label)}": total for label, total in zip(model.labels, totals.T, strict=True)}
    return columns | {f"p_{name}": law for name, law in zip(state_names(model), laws.T, strict=True)}


def stacked(tables: Sequence[Columns]) -> Columns:
    """The records' tables one below another, with a column that numbers the records if there are several."""
    if len(tables) == 1:
        return tables[0]
    lengths = [len(next(iter(table.values()))) for table in tables]
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return {"record": np.repeat(np.arange(len(tables)), lengths)} | columns


def path_columns(model: Any, states: Integers) -> Columns:
    """A sequence of states as their phases, and as their levels' labels if there are several."""
    level = level_of_states(model.phases)[states]
    phase = states - np.cumsum([0, *model.phases])[level]
    return {"level": np.array(model.labels)[level], "phase": phase} if len(model.phases) > 1 else {"phase": phase}
