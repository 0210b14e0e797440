"""bimarkov predict."""

import numpy as np

from bimarkov.cli.flags import AS_FOUND, Files, Json, ModelFile, Output, TableFlags, number_list
from bimarkov.cli.inputs import read_files
from bimarkov.cli.outputs import check_output, print_json, stacked, state_columns
from bimarkov.errors import InputError
from bimarkov.io import load, write_columns
from bimarkov.models.arrivals import ArrivalModel


def predict(
    model: ModelFile,
    files: Files,
    /,
    *,
    horizon: str = "1",
    output: Output = "-",
    json: Json = False,
    table: TableFlags = AS_FOUND,
) -> None:
    """Write the probability of each state some time after the data end.

    Args:
        horizon: How far ahead, in steps or units of time. Several give a row each: 1,10,100.
    """
    check_output(output, [model, *files])
    if json and output != "-":
        raise InputError("--json prints to standard output, and -o writes CSV. Give only one.")
    horizons = np.array(number_list(horizon, "--horizon", float))
    process = load(model)
    records = read_files(files, table, process.family).records
    tables = []
    for laws in process.predict(records, horizons):
        tables.append({"horizon": horizons} | state_columns(process, laws))
        if isinstance(process, ArrivalModel):
            tables[-1]["rate"] = laws @ process.event_rates
    if json:
        print_json(stacked(tables))
    else:
        write_columns(stacked(tables), output)
