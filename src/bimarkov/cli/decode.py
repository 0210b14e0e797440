"""bimarkov decode."""

from typing import Any

import numpy as np

from bimarkov.cli.flags import AS_FOUND, Files, ModelFile, Switch, TableFlags, TableOutput, number_list
from bimarkov.cli.inputs import load_process, read_files
from bimarkov.cli.outputs import Columns, check_outputs, stacked, state_columns
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.io.writing import write_columns
from bimarkov.models import checks
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.phase_type import PhaseType, samples_of
from bimarkov.models.stepped import SteppedModel

MOST_PATHS = 1000  # each is a column


def decode(
    model: ModelFile,
    files: Files,
    /,
    *,
    smooth: Switch = False,
    filter_: Switch = False,
    viterbi: Switch = False,
    paths: int | None = None,
    seed: int | None = None,
    at: str | None = None,
    output: TableOutput = "-",
    table: TableFlags = AS_FOUND,
) -> None:
    """Write the likeliest hidden phase or level at each observation.

    For example:
        bimarkov decode model.json gaps.csv --smooth -o states.csv

    Args:
        smooth: Write instead each state's probability, given all the data.
        filter_: Write instead each state's probability, given the data so far.
        viterbi: In discrete time, write instead the likeliest whole path.
        paths: In discrete time, write instead this many paths, drawn given the data.
        seed: The seed for those paths. By default each run differs.
        at: In continuous time, the times to write instead of the observations', from the record's start: 0.5,10.
    """
    check_outputs([model, *files], tables=[output])
    if smooth + filter_ + viterbi + (paths is not None) > 1:
        raise InputError("--smooth, --filter, --viterbi and --paths each replace the decoding. Give only one.")
    times = None if at is None else np.array(number_list(at, "--at", float))
    process = load_process(model)
    if (viterbi or paths is not None) and not (isinstance(process, SteppedModel) and at is None):
        raise InputError("--viterbi and --paths are for the samples of a discrete or hidden chain. Use --smooth.")
    records = read_files(files, table, process).records
    if smooth or filter_:
        laws = (process.smooth if smooth else process.filter)(records, times)
        tables = [state_columns(process, each) for each in laws]
    elif paths is not None:
        drawn = process.sample_paths(records, checks.whole_number(paths, "--paths", 1, MOST_PATHS), seed)
        tables = [{f"path_{number}": path for number, path in enumerate(each)} for each in drawn]
    else:
        decoded = process.viterbi(records) if viterbi else process.decode(records, times)
        tables = [{"level" if isinstance(process, HiddenChain) else "phase": each} for each in decoded]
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
    if isinstance(record, Series) and record.gaps is not None:
        return {"time": np.cumsum(record.gaps)}
    return {"index": np.arange(len(record))}
