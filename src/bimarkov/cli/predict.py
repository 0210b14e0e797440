"""bimarkov predict."""

from typing import Any

import numpy as np

from bimarkov.cli.flags import AS_FOUND, Files, Json, ModelFile, TableFlags, TableOutput, number_list
from bimarkov.cli.inputs import load_process, read_files
from bimarkov.cli.outputs import check_outputs, print_json, stacked, state_columns
from bimarkov.errors import InputError
from bimarkov.io.writing import write_columns
from bimarkov.models.arrivals import ArrivalModel
from bimarkov.models.channels.base import Forecast
from bimarkov.models.hidden import HiddenChain
from bimarkov.words import printable


def predict(
    model: ModelFile,
    files: Files,
    /,
    *,
    horizon: str = "1",
    output: TableOutput = "-",
    json: Json = False,
    table: TableFlags = AS_FOUND,
) -> None:
    """Write the probability of each state some time after the data end, and what is then expected.

    For example:
        bimarkov predict model.json gaps.csv --horizon 1,10

    Args:
        horizon: How far ahead, in steps or units of time. Several give a row each: 1,10,100.
    """
    check_outputs([model, *files], tables=[output])
    if json and output != "-":
        raise InputError("--json prints to standard output, and -o writes CSV. Give only one.")
    horizons = np.array(number_list(horizon, "--horizon", float))
    process = load_process(model)
    records = read_files(files, table, process).records
    tables = []
    for record, laws in zip(records, process.predict(records, horizons), strict=True):
        tables.append({"horizon": horizons} | state_columns(process, laws))
        if isinstance(process, ArrivalModel):
            tables[-1]["rate"] = laws @ process.event_rates
        elif isinstance(process, HiddenChain):
            rows = [_sample_law(process, process.forecast(record, each)) for each in horizons]
            tables[-1] |= {name: np.array([row[name] for row in rows]) for name in rows[0]}
    if json:
        print_json(stacked(tables))
    else:
        write_columns(stacked(tables), output)


def _sample_law(model: Any, forecast: Forecast) -> dict[str, float]:
    """Each symbol's probability, or each component's mean and variance."""
    if forecast.probabilities is not None:
        names = (f"symbol_{printable(symbol)}" for symbol in model.channel.symbols)
        return dict(zip(names, forecast.probabilities, strict=True))
    if np.ndim(forecast.mean) == 0:
        return {"mean": forecast.mean, "variance": forecast.variance}
    means = {f"mean_{i}": mean for i, mean in enumerate(forecast.mean)}
    return means | {f"variance_{i}": variance for i, variance in enumerate(np.diagonal(forecast.variance))}
