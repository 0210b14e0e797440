"""bimarkov fit."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from bimarkov.cli.defaults import ONLY_FOR_HIDDEN, left_out
from bimarkov.cli.flags import AS_FOUND, Files, Json, ModelOutput, TableFlags, given, one_or_several
from bimarkov.cli.inputs import load_process, read_files
from bimarkov.cli.machines import connected, on_threads
from bimarkov.cli.outputs import check_outputs, note_assumed, print_json
from bimarkov.errors import InputError
from bimarkov.fitting import fit as fitting
from bimarkov.fitting.result import Fit
from bimarkov.fitting.run import INTERRUPTED
from bimarkov.fitting.starts import FAMILIES
from bimarkov.io.model_files import to_document
from bimarkov.models import checks
from bimarkov.report.fits import describe_fit


@dataclass(frozen=True)
class Hidden:
    """The flags that only hidden chains have.

    Attributes:
        levels: The number of levels, or a range to choose from, as in 2-5. By default BIC chooses.
        channel: The law of a sample in each level.
        covariance: The form of a Gaussian vector's covariance.
        lags: The order of an autoregression.
        dt: The time between samples, to fit a chain in continuous time.
        wild: Whether isolated samples far beyond all the others count as missing (the default) or are kept.
    """

    levels: str | None = None
    channel: Literal["gaussian", "poisson", "categorical", "autoregression", "brownian"] | None = None
    covariance: Literal["full", "diagonal"] | None = None
    lags: int | None = None
    dt: float | None = None
    wild: Literal["missing", "keep"] | None = None


PLAIN = Hidden()


def fit(
    files: Files,
    /,
    *,
    model: Annotated[str | None, Parameter(help=f"One of {', '.join(FAMILIES)}. By default the data choose.")] = None,
    phases: str | None = None,
    start: str | None = None,
    constraint: Annotated[list[str] | None, Parameter(negative=(), json_list=False)] = None,
    method: Literal["auto", "em"] | None = None,
    starts: int | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    initial: Literal["stationary", "estimate", "fixed"] | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    output: ModelOutput = None,
    report: str | None = None,
    json: Json = False,
    hidden: Annotated[Hidden, Parameter(name="*", group=Group("Hidden chains", sort_key=0))] = PLAIN,
    table: TableFlags = AS_FOUND,
) -> None:
    """Find the model of greatest likelihood.

    Ctrl-C ends the search, and prints and saves the best model so far.

    For example:
        bimarkov fit gaps.csv --model mmpp --phases 2 -o model.json
        bimarkov fit power.csv --model hidden --levels 2

    Args:
        phases: The number of phases in every level, one for each level, as in 2,3, or a range to choose from, as in
            1-8. By default BIC chooses.
        start: A saved model to start from, whose zeros and order are kept.
        constraint: Such as "rates[0] = 2 * rates[1]", "equal variances" or "detailed balance". May be repeated.
        method: Accelerated EM (auto, the default) or plain EM.
        starts: How many starts to draw from the data. The default grows with the number of states.
        max_iter: The most iterations that one start may take.
        tol: Stop when an iteration raises the log-likelihood by less than this per observation. With 0, never.
        initial: Whether the law of the first state is stationary, is estimated, or is fixed at the start's.
        seed: The seed for the starts.
        threads: How many cores to use. The default is all.
        scheduler: The address of a Dask scheduler whose workers share the fit, such as tcp://10.0.0.5:8786.
        output: The file in which to save the model.
        report: The file in which to write an HTML page with a verdict on the fit, intervals and plots.
    """
    json, output = (True, None) if output == "-" else (json, output)
    check_outputs(files, output, report)
    check_outputs([start], report)  # the model may replace its start
    family = None if model is None else checks.choice(model.lower(), "--model", FAMILIES)
    guess = None if start is None else load_process(start)
    if guess is not None and family not in (None, guess.family):
        raise InputError(f"--model is {family}, but {start} holds the family {guess.family}. Leave out --model.")
    keywords = given(
        phases=_sizes(phases, "--phases"),
        **asdict(hidden) | {"levels": _sizes(hidden.levels, "--levels")},
        constraints=constraint,
        method=method,
        starts=starts,
        max_iter=max_iter,
        tol=tol,
        initial=initial,
    )
    implied = "hidden" if keywords.keys() & ONLY_FOR_HIDDEN else None
    with on_threads(threads), connected(scheduler) as client:
        data = read_files(files, table, guess or family or implied)
        if guess is None:
            note_assumed(assumed := left_out(data, family, keywords))
            keywords |= assumed
        records = data.records if len(data.records) > 1 else data.records[0]
        result = fitting.fit(records, keywords.pop("model", guess or family), rng=seed, executor=client, **keywords)

    # Save first, since a closed pipe ends the command; and print even if saving fails, so that the fit is not lost.
    try:
        if output is not None:
            result.model.save(output)
        if report is not None and result.reason != INTERRUPTED:
            with on_threads(threads):
                result.report(report, ", ".join(Path(file).name for file in files), data.descriptions)
    finally:
        if json:
            print_json(_fields(result))
        else:
            print(describe_fit(result))
    if result.reason == INTERRUPTED:
        raise KeyboardInterrupt


def _sizes(text: str | None, flag: str) -> int | list[int] | range | None:
    if text is None:
        return None
    if ends := re.fullmatch(r"\s*(\d{1,9})\s*-\s*(\d{1,9})\s*", text):
        if not 1 <= int(ends[1]) <= int(ends[2]) <= checks.MOST_STATES:
            raise InputError(f"{flag} is {text!r}. Give a rising range within 1-{checks.MOST_STATES}, such as 1-8.")
        return range(int(ends[1]), int(ends[2]) + 1)
    return one_or_several(text, flag)


def _fields(result: Fit) -> dict[str, Any]:
    names = ("log_likelihood", "observations", "converged", "reason", "iterations", "starts", "discarded", "set_aside")
    fields = {name: getattr(result, name) for name in names}
    if result.orders:
        columns = ("levels", "phases", "parameters", "log_likelihood", "aic", "bic", "converged")
        fields["orders"] = [{name: getattr(row, name) for name in columns} for row in result.orders]
    return fields | {"model": to_document(result.model)}
