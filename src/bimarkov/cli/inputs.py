"""From the files on the command line to records."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from bimarkov.cli.outputs import note
from bimarkov.errors import InputError
from bimarkov.io.model_files import load
from bimarkov.io.options import KINDS, Kind, Options
from bimarkov.io.reading import Reading, read_table
from bimarkov.models.base import Model

# What each family can use. This settles what a file alone leaves open.
KINDS_OF_FAMILY: dict[str, tuple[Kind, ...]] = {
    "mmpp": ("times", "gaps", "counts"),
    "map": ("times", "gaps", "counts"),
    "bmap": ("times", "gaps", "counts"),
    "continuous": ("dwells",),
    "mmmp": ("dwells",),
    "phase-type": ("times", "gaps"),
    "discrete": ("series", "dwells"),
    "hidden": ("series",),
}


class Data(NamedTuple):
    """The records of all the files, the first file's reading, and a line on how each was read."""

    records: list[Any]
    first: Reading
    descriptions: list[str]


def read_files(files: Sequence[str], options: Options, user: Model | str | None) -> Data:
    """Read each file as a kind of data that a model or a family can use, and say how."""
    family, timed = getattr(user, "family", user), getattr(user, "is_timed", False)
    kinds = KINDS_OF_FAMILY.get(str(family), KINDS)
    records: list[Any] = []
    readings = []
    for file in files:
        readings.append(reading := read_table(file, among=kinds, timed=timed, **asdict(options)))
        records += reading.data if isinstance(reading.data, list) else [reading.data]
        if reading.kind == readings[0].kind and type(records[-1]) is not type(records[0]):
            raise InputError(f"Only one of {files[0]} and {file} has irregular times. Give --time, or --holes skip.")
        if type(records[-1]) is not type(records[0]):
            raise InputError(f"{files[0]} holds {readings[0].kind}, but {file} holds {reading.kind}. Give one kind.")
    for reading in readings:
        note(reading.description)
    return Data(records, readings[0], [reading.description for reading in readings])


def load_process(path: str) -> Any:
    """A saved model that can be run on data."""
    if not isinstance(model := load(path), Model):
        raise InputError(f"{path} holds only a law of durations, which has no states to infer. Give a chain's file.")
    return model
