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
from bimarkov.io.matrices import Matrix, read_matrix
from bimarkov.report.tables import matrix, pruned
from bimarkov.words import counted, printable

Entries = Literal["probabilities", "percentages", "counts"]


def embed(
    file: str,
    /,
    *,
    dt: float = 1.0,
    kind: Entries | None = None,
    decimals: float | None = None,
    allowed: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    variable: str | None = None,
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
        sheet: The sheet of a workbook.
        variable: The variable of a .mat or .npz file.
    """
    read = read_matrix(file, decimal=decimal, encoding=encoding, sheet=sheet, variable=variable)
    kind, names = kind or _entries(read, file), list(map(printable, read.names))
    note(f"Read {kind} for {counted(len(names), 'state')} from {file}.")
    result: Any
    if kind == "counts":
        result = fit_generator(
            read.values, dt, None if allowed is None else _in_order(read_matrix(allowed), read.names)
        )
        verdict = f"The log-likelihood is {result.log_likelihood:.10g} ({result.reason})."
        shown = {"Generator": result.generator}
    else:
        if allowed is not None:
            raise InputError(f"--allowed applies only to counts, but {file} holds {kind}. Leave it out.")
        places = 2 * (kind == "percentages")
        if decimals is None and read.decimals is not None and read.decimals + places >= FEWEST_DECIMALS:
            decimals = read.decimals
        result = embedding.embed(read.values / 10**places, dt, None if decimals is None else decimals + places)
        verdict = result.reason + " States count from 0." * ("from state" in result.reason)
        shown = {f"Generator {number}": Q for number, Q in enumerate(result.generators, 1)}
        shown = shown or {f"The nearest generator, at a distance of {result.distance:.4g}": result.nearest}
    if json:
        print_json({"states": names} | asdict(result))
    else:
        tables = (
            matrix(title, pruned(Q, np.abs(Q).max()), names) or f"{title}: all zero" for title, Q in shown.items()
        )
        print(verdict, *tables, sep="\n\n")


def _entries(read: Matrix, file: str) -> Entries:
    totals, whole = read.values.sum(axis=1), np.all(read.values == np.floor(read.values))
    if read.has_percent_signs and totals.max() > 2:  # else the signs are in the states' names
        return "percentages"
    if np.all(np.abs(totals - 100) <= max(2, len(totals) / 2)):
        if whole:
            raise InputError(f"The rows of {file} sum to about 100. Give --kind counts or --kind percentages.")
        return "percentages"
    return "counts" if whole and totals.max() > 1 else "probabilities"


def _in_order(read: Matrix, names: list[str]) -> Floats:
    """A matrix with its states in this order, if it names the same ones."""
    order = list(map(read.names.index, names)) if sorted(read.names) == sorted(names) else range(len(read.names))
    return read.values[np.ix_(order, order)]
