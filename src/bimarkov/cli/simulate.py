"""bimarkov simulate."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from bimarkov.cli.flags import ModelFile, Output
from bimarkov.cli.inputs import load_process
from bimarkov.cli.outputs import check_table_output, path_columns
from bimarkov.data import Arrivals
from bimarkov.errors import InputError
from bimarkov.io import load, write, write_columns
from bimarkov.models import checks
from bimarkov.models.arrivals import ArrivalModel
from bimarkov.models.channels import Categorical, Poisson
from bimarkov.models.discrete_phase_type import DiscretePhaseType
from bimarkov.models.phase_type import PhaseType
from bimarkov.models.stepped import SteppedModel


def simulate(
    model: ModelFile,
    /,
    n: Annotated[int, Parameter(alias="-n")] = 1000,
    *,
    seed: int | None = None,
    width: float | None = None,
    states: str | None = None,
    output: Output = "-",
) -> None:
    """Write data drawn from a saved model, in a form that fit reads.

    For example:
        bimarkov simulate model.json -n 5000 --seed 1 -o gaps.csv

    Args:
        n: The number of observations.
        seed: The same seed gives the same data. By default each run differs.
        width: For an arrival model, write counts in n intervals of this length.
        states: A second CSV file, for the true state at each observation.
    """
    check_table_output(output, [model])
    check_table_output(states, [model])
    if states is not None and Path(states).resolve() == Path(output).resolve():
        raise InputError(f"The data and the states would both go to {states}. Give --states a file of its own.")
    process = load(model)
    if width is not None and not isinstance(process, ArrivalModel):
        raise InputError(f"--width is for arrival models, and {model} holds another kind. Leave it out.")
    if isinstance(process, DiscretePhaseType) and states is None:
        write(process.rvs(checks.whole_number(n, "n", 1), seed), output)
        return
    keywords = {} if width is None else {"width": width}
    if states is None:
        data = process.simulate(n, seed, **keywords)
    else:
        data, path = load_process(model).simulate(n, seed, states=True, **keywords)
        write_columns(path_columns(process, path), states)
    if name := _column_name(process):
        write_columns({name: data}, output)
    else:
        write(Arrivals(data) if isinstance(process, PhaseType) else data, output)


def _column_name(model: Any) -> str | None:
    """For a series that is not of plain values, the name from which `fit` can tell what it is."""
    if not isinstance(model, SteppedModel):
        return None
    return (
        "level" if isinstance(model.channel, Categorical) else "count" if isinstance(model.channel, Poisson) else None
    )
