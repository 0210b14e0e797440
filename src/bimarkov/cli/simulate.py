"""bimarkov simulate."""

from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from bimarkov.arrays import Floats, Integers, edges_of
from bimarkov.cli.flags import ModelFile, TableOutput
from bimarkov.cli.inputs import load_process
from bimarkov.cli.outputs import Columns, check_outputs
from bimarkov.data.arrivals import Arrivals
from bimarkov.errors import InputError
from bimarkov.io.model_files import load
from bimarkov.io.reading import read
from bimarkov.io.writing import time_column, write, write_columns
from bimarkov.models import checks
from bimarkov.models.arrivals import ArrivalModel
from bimarkov.models.channels import Categorical, Poisson
from bimarkov.models.discrete_phase_type import DiscretePhaseType
from bimarkov.models.levels import level_of_states
from bimarkov.models.phase_type import PhaseType
from bimarkov.models.stepped import SteppedModel


def simulate(
    model: ModelFile,
    /,
    n: Annotated[int | None, Parameter(alias="-n")] = None,
    *,
    seed: int | None = None,
    width: float | None = None,
    times: str | None = None,
    time: str | None = None,
    states: str | None = None,
    output: TableOutput = "-",
) -> None:
    """Write data drawn from a saved model, in a form that fit reads.

    For example:
        bimarkov simulate model.json -n 5000 --seed 1 -o gaps.csv

    Args:
        n: The number of observations. The default is 1000.
        seed: The same seed gives the same data. By default each run differs.
        width: For an arrival model, write counts in n intervals of this length.
        times: For a hidden chain without dt, the file of the times at which to sample it.
        time: The column of that file, if its name does not say.
        states: A second CSV file, for the true state at each observation.
    """
    check_outputs([model, times], tables=[output, states])
    process = load(model) if states is None else load_process(model)
    if width is not None and not isinstance(process, ArrivalModel):
        raise InputError(f"--width is for arrival models, and {model} holds another kind. Leave it out.")
    keywords: dict[str, Any] = {} if width is None else {"width": width}
    if getattr(process, "is_timed", False):
        keywords["times"] = _sample_times(times, time, n)
        n = len(keywords["times"])
    elif times is not None or time is not None:
        raise InputError(f"--times and --time are for a hidden chain without dt, which {model} is not. Leave them out.")
    n = 1000 if n is None else n
    if isinstance(process, DiscretePhaseType):
        data: Any = process.rvs(checks.whole_number(n, "n", 1), seed)
    elif states is None:
        data = process.simulate(n, seed, **keywords)
    else:
        data, path = process.simulate(n, seed, states=True, **keywords)
    with suppress(BrokenPipeError):  # the states are wanted even if `head` has had enough of the data
        _write_data(process, data, output)
    if states is not None:
        write_columns(_path_columns(process, path), states)


def _write_data(process: Any, data: Any, output: str) -> None:
    if name := _column_name(process):
        write_columns(time_column(data) | {name: getattr(data, "values", data)}, output)
    else:
        write(Arrivals(data) if isinstance(process, PhaseType) else data, output)


def _sample_times(file: str | None, column: str | None, n: int | None) -> Floats:
    if file is None or n is not None:
        raise InputError("The model has no dt, so it needs the time of each sample. Give --times FILE, and no -n.")
    return np.append(0.0, np.cumsum(read(file, "times", column, group="none").gaps))


def _column_name(model: Any) -> str | None:
    """For a series that is not of plain values, the name from which `fit` can tell what it is."""
    channel = model.channel if isinstance(model, SteppedModel) else None
    return "level" if isinstance(channel, Categorical) else "count" if isinstance(channel, Poisson) else None


def _path_columns(model: Any, states: Integers) -> Columns:
    """A sequence of states as their phases, and as their levels' labels if there are several."""
    level = level_of_states(model.phases)[states]
    phase = states - edges_of(model.phases)[level]
    return {"level": np.array(model.labels)[level], "phase": phase} if len(model.phases) > 1 else {"phase": phase}
