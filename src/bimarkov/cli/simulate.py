"""bimarkov simulate."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from bimarkov.arrays import Floats
from bimarkov.cli.flags import ModelFile, Output
from bimarkov.cli.inputs import load_process
from bimarkov.cli.outputs import check_table_output, path_columns
from bimarkov.data.arrivals import Arrivals
from bimarkov.errors import InputError
from bimarkov.io import load, read, write, write_columns
from bimarkov.io.writing import time_column
from bimarkov.models import checks
from bimarkov.models.arrivals import ArrivalModel
from bimarkov.models.channels import Categorical, Poisson
from bimarkov.models.discrete_phase_type import DiscretePhaseType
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
    output: Output = "-",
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
    for each in (output, states):
        check_table_output(each, [model, times or model])
    if states is not None and Path(states).resolve() == Path(output).resolve():
        raise InputError(f"The data and the states would both go to {states}. Give --states a file of its own.")
    process = load(model)
    if width is not None and not isinstance(process, ArrivalModel):
        raise InputError(f"--width is for arrival models, and {model} holds another kind. Leave it out.")
    keywords: dict[str, Any] = {} if width is None else {"width": width}
    if getattr(process, "is_timed", False):
        keywords["times"] = _sample_times(times, time, n)
        n = len(keywords["times"])
    elif times is not None or time is not None:
        raise InputError(f"--times and --time are for a hidden chain without dt, which {model} is not. Leave them out.")
    n = 1000 if n is None else n
    if isinstance(process, DiscretePhaseType) and states is None:
        write(process.rvs(checks.whole_number(n, "n", 1), seed), output)
        return
    if states is None:
        data = process.simulate(n, seed, **keywords)
    else:
        data, path = load_process(model).simulate(n, seed, states=True, **keywords)
        write_columns(path_columns(process, path), states)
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
    if not isinstance(model, SteppedModel):
        return None
    return (
        "level" if isinstance(model.channel, Categorical) else "count" if isinstance(model.channel, Poisson) else None
    )
