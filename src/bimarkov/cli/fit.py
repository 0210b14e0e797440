"""bimarkov fit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from bimarkov.cli.flags import AS_FOUND, Files, Json, TableFlags, number_list
from bimarkov.cli.inputs import Data, read_files, usual_model
from bimarkov.cli.outputs import check_output, note, print_json
from bimarkov.errors import InputError
from bimarkov.fitting import fit as fitting
from bimarkov.fitting.result import Fit
from bimarkov.fitting.starts import FAMILIES
from bimarkov.io import load, to_document
from bimarkov.models import checks
from bimarkov.report.text import describe_fit


def fit(
    files: Files,
    /,
    *,
    model: Annotated[str | None, Parameter(help=f"One of {', '.join(FAMILIES)}. By default the data choose.")] = None,
    phases: str | None = None,
    levels: int | None = None,
    start: str | None = None,
    method: Literal["auto", "em"] | None = None,
    starts: int | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    initial: Literal["stationary", "estimate", "fixed"] | None = None,
    seed: int = 0,
    threads: int | None = None,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    json: Json = False,
    table: TableFlags = AS_FOUND,
) -> None:
    """Find the model of greatest likelihood.

    Ctrl-C ends the search, and prints and saves the best model so far.

    Args:
        phases: The number of phases in every level, or one for each level, as in 2,3.
        levels: The number of levels of a hidden chain.
        start: A saved model to start from, whose zeros and order are kept.
        method: Accelerated EM (auto, the default) or plain EM.
        starts: How many starts to draw from the data. The default grows with the number of states.
        max_iter: The most iterations that one start may take.
        tol: Stop when an iteration raises the log-likelihood by less than this per observation. With 0, never.
        initial: Whether the law of the first state is stationary, is estimated, or is fixed at the start's.
        seed: The seed for the starts.
        threads: How many cores to use. The default is all.
        output: The file in which to save the model.
    """
    check_output(output, files)
    family = None if model is None else checks.choice(model.lower(), "--model", FAMILIES)
    guess = None if start is None else load(start)
    if guess is not None and family not in (None, guess.family):
        raise InputError(f"--model is {family}, but {start} holds the family {guess.family}. Leave out --model.")
    sizes = None if phases is None else number_list(phases, "--phases", int)
    keywords: dict[str, Any] = {
        "phases": sizes[0] if sizes and len(sizes) == 1 else sizes,
        "levels": levels,
        "method": method,
        "starts": starts,
        "max_iter": max_iter,
        "tol": tol,
        "initial": initial,
    }
    given = {name: value for name, value in keywords.items() if value is not None}
    with _on_threads(threads):
        data = read_files(files, table, family if guess is None else guess.family)
        if guess is None:
            given = _with_defaults(data, given | ({"model": family} if family else {}))
        result = fitting.fit(data.records, given.pop("model", guess), rng=seed, **given)

    # Save first, since a closed pipe ends the command; and print even if saving fails, so that the fit is not lost.
    try:
        if output not in (None, "-"):
            result.model.save(output)
    finally:
        if json or output == "-":
            print_json(_fields(result))
        else:
            print(describe_fit(result))
    if result.reason == fitting.INTERRUPTED:
        raise KeyboardInterrupt


def _with_defaults(data: Data, given: dict[str, Any]) -> dict[str, Any]:
    """Add the family and size that were left out, and say which they are."""
    added = {name: value for name, value in usual_model(data, given.get("model")).items() if name not in given}
    if added:
        note(f"Assuming {' '.join(f'--{name} {value}' for name, value in added.items())}.")
    return given | added


def _fields(result: Fit) -> dict[str, Any]:
    names = ("log_likelihood", "observations", "converged", "reason", "iterations", "starts", "discarded")
    return {name: getattr(result, name) for name in names} | {"model": to_document(result.model)}


@contextmanager
def _on_threads(count: int | None) -> Iterator[None]:
    before = os.environ.get("BIMARKOV_THREADS", "")
    if count is not None:
        os.environ["BIMARKOV_THREADS"] = str(checks.whole_number(count, "--threads", 1, 256))
    try:
        yield
    finally:
        os.environ["BIMARKOV_THREADS"] = before
