"""From the files on the command line to records."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from bimarkov.cli.outputs import note
from bimarkov.data import Arrivals
from bimarkov.errors import InputError
from bimarkov.io import KINDS, Kind, Options, Reading, read_table

# What each family can use. This settles what a file alone leaves open.
KINDS_OF_FAMILY: dict[str, tuple[Kind, ...]] = {
    "mmpp": ("times", "gaps", "counts"),
    "map": ("times", "gaps", "counts"),
    "bmap": ("times", "gaps", "counts"),
    "continuous": ("dwells",),
    "mmmp": ("dwells",),
    "phase-type": ("times", "gaps"),
}


class Data(NamedTuple):
    """The records of all the files, and how the first file was read."""

    records: list[Any]
    first: Reading


def read_files(files: Sequence[str], options: Options, family: str | None) -> Data:
    """Read each file as a kind of data that the family can use, and say how."""
    records: list[Any] = []
    readings = []
    for file in files:
        readings.append(reading := read_table(file, among=KINDS_OF_FAMILY.get(family or "", KINDS), **asdict(options)))
        records += reading.data if isinstance(reading.data, list) else [reading.data]
        if type(records[-1]) is not type(records[0]):
            raise InputError(f"{files[0]} holds {readings[0].kind}, but {file} holds {reading.kind}. Give one kind.")
    for reading in readings:
        note(reading.description)
    return Data(records, readings[0])


def usual_model(data: Data, family: str | None) -> dict[str, Any]:
    """The family and size to fit where the user names none."""
    return {"model": family or _usual_family(data), "phases": 2}


def _usual_family(data: Data) -> str:
    if any(isinstance(record, Arrivals) and record.sizes is not None for record in data.records):
        return "bmap"
    return {"dwells": "continuous", "series": "hidden"}.get(data.first.kind, "mmpp")
