"""bimarkov embed."""

from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from bimarkov.analysis import embedding
from bimarkov.analysis.rounding import FEWEST_DECIMALS
from bimarkov.arrays import Floats
from bimarkov.cli.flags import Json
from bimarkov.cli.outputs import note, print_json
from bimarkov.errors import InputError
from bimarkov.fitting.transition_counts import fit_generator
from bimarkov.io.matrices import read_matrix
from bimarkov.report.tables import matrix
from bimarkov.words import printable

Kind = Literal["probabilities", "percentages", "counts"]


def embed(
    file: str,
    /,
    *,
    dt: float = 1.0,
    kind: Kind | None = None,
    decimals: float | None = None,
    allowed: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    json: Json = False,
) -> None:
    """Find the generators behind a transition matrix, or fit one to counts of transitions.

    For example:
        bimarkov embed one-year.csv --dt 1

    Args:
        file: A square table with a row for each state that the chain starts from; - is standard input.
        dt: The time that the matrix spans.
        kind: What the entries are, if the rows' sums do not show it.
        decimals: How many decimals the entries were rounded to, or inf for none. The default is what they show.
        allowed: For counts, a table like the first with 0 for each rate that must be zero.
        decimal: The decimal mark, if the file does not show it.
        encoding: The file's encoding, if it cannot be told.
    """
    values, names, written = read_matrix(file, decimal=decimal, encoding=encoding)
    kind = kind or _kind(values, file)
    note(f"Read {kind} for {len(names)} states from {file}.")
    names = [printable(name) for name in names]
    result: Any
    if kind == "counts":
        result = fit_generator(values, dt, None if allowed is None else _allowed(allowed, names))
        verdict = f"The log-likelihood is {result.log_likelihood:.10g} ({result.reason})."
        shown = {"Generator": result.generator}
    else:
        if allowed is not None:
            raise InputError(f"--allowed applies only to counts, but {file} holds {kind}. Leave it out.")
        places = 2 * (kind == "percentages")
        if decimals is None and written is not None and written + places >= FEWEST_DECIMALS:
            decimals = written
        result = embedding.embed(values / 10**places, dt, None if decimals is None else decimals + places)
        verdict = result.reason + " States count from 0." * ("from state" in result.reason)
        shown = {f"Generator {number}": Q for number, Q in enumerate(result.generators, 1)}
        shown = shown or {f"The nearest generator, at a distance of {result.distance:.4g}": result.nearest}
    if json:
        print_json({"states": names} | asdict(result))
    else:
        print(verdict, *(matrix(title, Q, names) or f"{title}: all zero" for title, Q in shown.items()), sep="\n\n")


def _kind(values: Floats, file: str) -> Kind:
    totals, whole = values.sum(axis=1), np.all(values == np.floor(values))
    if np.all(np.abs(totals - 100) <= max(2, len(values) / 2)):
        if whole:
            raise InputError(f"The rows of {file} sum to about 100. Give --kind counts or --kind percentages.")
        return "percentages"
    return "counts" if whole and totals.max() > 1 else "probabilities"


def _allowed(file: str, names: list[str]) -> Floats:
    values, own, _ = read_matrix(file)
    own = [printable(name) for name in own]
    order = [own.index(name) for name in names] if sorted(own) == sorted(names) else range(len(own))
    return values[np.ix_(order, order)]
