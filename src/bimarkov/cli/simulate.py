"""bimarkov simulate."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bimarkov.cli.flags import ModelFile, Output
from bimarkov.cli.outputs import check_output, path_columns
from bimarkov.data import Arrivals
from bimarkov.errors import InputError
from bimarkov.io import load, write, write_columns
from bimarkov.models.phase_type import PhaseType


def simulate(
    model: ModelFile,
    /,
    n: Annotated[int, Parameter(alias="-n")] = 1000,
    *,
    seed: int | None = None,
    states: str | None = None,
    output: Output = "-",
) -> None:
    """Write data drawn from a saved model, in a form that fit reads.

    Args:
        n: The number of observations.
        seed: The same seed gives the same data. By default each run differs.
        states: A second CSV file, for the true state at each observation.
    """
    check_output(output, [model])
    check_output(states, [model])
    if states is not None and Path(states).resolve() == Path(output).resolve():
        raise InputError(f"The data and the states would both go to {states}. Give --states a file of its own.")
    process = load(model)
    if states is None:
        data = process.simulate(n, seed)
    else:
        data, path = process.simulate(n, seed, states=True)
        write_columns(path_columns(process, path), states)
    write(Arrivals(data) if isinstance(process, PhaseType) else data, output)
