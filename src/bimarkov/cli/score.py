"""bimarkov score."""

from typing import Any

from bimarkov.cli.flags import AS_FOUND, Files, Json, ModelFile, Switch, TableFlags
from bimarkov.cli.inputs import load_process, read_files
from bimarkov.cli.outputs import print_json
from bimarkov.data.records import as_records
from bimarkov.report.fits import describe_score
from bimarkov.report.tables import arrays


def score(
    model: ModelFile,
    files: Files,
    /,
    *,
    gradient: Switch = False,
    statistics: Switch = False,
    json: Json = False,
    table: TableFlags = AS_FOUND,
) -> None:
    """Print the log-likelihood of data under a saved model.

    For example:
        bimarkov score model.json gaps.csv --gradient

    Args:
        gradient: Also give the gradient for each parameter.
        statistics: Also give the expected jumps and occupation of the states.
    """
    process = load_process(model)
    records = read_files(files, table, process).records
    encoding = process.encode(as_records(records)[0])
    log_likelihood = encoding.log_likelihood(process)
    extras: dict[str, Any] = {}
    if gradient:
        extras["gradient"] = process.gradient(records)
    if statistics:
        found = vars(process.statistics(records))
        named = {name: value for name, value in found.items() if name not in ("log_likelihood", "moments")}
        extras["statistics"] = {name: value for name, value in named.items() if value is not None} | found["moments"]
    if json:
        print_json({"log_likelihood": log_likelihood, "observations": encoding.observations} | extras)
    else:
        parts = (arrays(title.capitalize(), values) for title, values in extras.items())
        print(describe_score(log_likelihood, encoding.observations), *parts, sep="\n\n")
