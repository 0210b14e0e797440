"""bimarkov decode."""

from typing import Any

import numpy as np

from bimarkov.cli.flags import AS_FOUND, Files, ModelFile, Output, Switch, TableFlags, number_list
from bimarkov.cli.inputs import read_files
from bimarkov.cli.outputs import Columns, check_output, stacked, state_columns
from bimarkov.data import Arrivals, Counts, Dwells
from bimarkov.errors import InputError
from bimarkov.io import load, write_columns
from bimarkov.models.phase_type import PhaseType, samples_of


def decode(
    model: ModelFile,
    files: Files,
    /,
    *,
    smooth: Switch = False,
    filter_: Switch = False,
    at: str | None = None,
    output: Output = "-",
    table: TableFlags = AS_FOUND,
) -> None:
    """Write the likeliest hidden phase or level at each observation.

    Args:
        smooth: Write instead each state's probability, given all the data.
        filter_: Write instead each state's probability, given the data so far.
        at: In continuous time, the times to write instead of the observations', from the record's start: 0.5,10.
    """
    check_output(output, [model, *files])
    if smooth and filter_:
        raise InputError("--smooth and --filter each replace the decoding. Give only one.")
    times = None if at is None else np.array(number_list(at, "--at", float))
    process = load(model)
    records = read_files(files, table, process.family).records
    if smooth or filter_:
        laws = (process.smooth if smooth else process.filter)(records, times)
        tables = [state_columns(process, each) for each in laws]
    else:
        tables = [{"phase": each} for each in process.decode(records, times)]
    places = [_places(process, record) if times is None else {"time": times} for record in records]
    write_columns(stacked([place | columns for place, columns in zip(places, tables, strict=True)]), output)


def _places(model: Any, record: Any) -> Columns:
    """What says which observation a row is for."""
    if isinstance(model, PhaseType):
        return {"time": np.cumsum(samples_of(record)[0])}
    if isinstance(record, Arrivals):
        return {"time": np.cumsum(record.gaps)}
    if isinstance(record, Dwells):
        return {"time": np.cumsum(record.durations), "level": record.levels}
    if isinstance(record, Counts):
        return {"time": record.width * np.arange(1, len(record) + 1)}
    return {"index": np.arange(len(record))}
