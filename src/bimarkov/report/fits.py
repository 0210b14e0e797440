"""A fit in words and tables: its likelihood, how it ended, the sizes that were tried, and its estimates."""

import math
import textwrap
from collections.abc import Sequence

from bimarkov.fitting.order.table import Orders
from bimarkov.fitting.result import Fit
from bimarkov.fitting.uncertainty.estimates import Estimate
from bimarkov.report.tables import NEGLIGIBLE, TitledTable, number, table
from bimarkov.report.text import describe
from bimarkov.words import counted, printable, shortened

WIDTH = 100  # of wrapped text
WITHOUT_INTERVAL = {"fixed": "fixed", "boundary": "on a boundary", "unidentified": "not identified"}


def describe_fit(fit: Fit) -> str:
    """The fitted model, its likelihood, and how the fit ended."""
    lines = [describe_score(fit.log_likelihood, fit.observations), *describe_ending(fit)]
    return "\n\n".join([describe(fit.model), *([describe_orders(fit.orders)] if fit.orders else []), "\n".join(lines)])


def describe_ending(fit: Fit) -> list[str]:
    """Why the fit stopped, and what it discarded or set aside."""
    lines = [
        f"{fit.reason[0].upper()}{fit.reason[1:]}.",
        f"{counted(fit.starts, 'start')}; {counted(fit.iterations, 'iteration')} on the whole data.",
    ]
    if fit.discarded:
        lines.append(f"Discarded {counted(len(fit.discarded), 'start')}. The last: {printable(fit.discarded[-1])}")
    several = isinstance(fit.set_aside, list)
    for record, indices in enumerate(fit.set_aside if several else [fit.set_aside]):
        if len(indices):
            listing = f"Wild samples treated as missing{f' in record {record}' * several}, by index from 0: "
            lines.append(textwrap.fill(listing + ", ".join(map(str, indices)) + ".", WIDTH))
    return lines


def describe_orders(orders: Orders) -> str:
    """The sizes that were tried, and which of them BIC chose."""
    shown = orders_table(orders)
    return f"{table(shown.columns, most=None)}\n{shown.note}".rstrip()


def orders_table(orders: Orders) -> TitledTable:
    best, columns, note = orders.best, {}, ""
    for name in ("levels", "phases", "parameters"):
        if getattr(best, name) is not None:
            columns[name] = [str(getattr(row, name)) for row in orders]
    for name, title in {"log_likelihood": "log-likelihood", "aic": "AIC", "bic": "BIC", "held_out": "held out"}.items():
        if getattr(best, name) is not None:
            columns[title] = [f"{getattr(row, name):,.2f}" for row in orders]
    columns[""] = ["chosen" if row is best else _caveat(row.fit) for row in orders]
    if orders.obstacle:
        note = textwrap.fill(printable(orders.obstacle), WIDTH)
    elif len(orders) > 1 and best.parameters == max(row.parameters for row in orders):
        note = "BIC was still falling at the largest size tried. A range of larger sizes may do better."
    return TitledTable("Choice of size", columns, note)


def _caveat(fit: Fit) -> str:
    return "doubtful" if fit.is_doubtful else "" if fit.converged else "cut short"


def describe_score(log_likelihood: float, observations: int) -> str:
    """A log-likelihood, in all and for each observation."""
    each = f" ({log_likelihood / observations:.6g} each)" if observations else ""
    return f"Log-likelihood {log_likelihood:,.4f} on {counted(observations, 'observation')}{each}."


def estimate_columns(estimates: Sequence[Estimate]) -> dict[str, list[str]]:
    return {
        "name": [shortened(each.name, 100) for each in estimates],
        "estimate": [_value(each) for each in estimates],
        "std. error": [
            _beside(each.standard_error, each.standard_error, 3) if each.standard_error > 0 else ""
            for each in estimates
        ],
        "95% interval": [
            f"{_beside(each.low, each.standard_error)} to {_beside(each.high, each.standard_error)}"
            if each.status == "estimated"
            else WITHOUT_INTERVAL.get(each.status, each.status)
            for each in estimates
        ],
    }


def _value(estimate: Estimate) -> str:
    """One that was on its way to zero or infinity shows as that. Any other may be tiny for its unit, as amperes are."""
    least = NEGLIGIBLE if estimate.status == "boundary" else NEGLIGIBLE**4
    if estimate.standard_error > 0 or not (abs(estimate.value) < least or estimate.value > 1 / least):
        return _beside(estimate.value, estimate.standard_error)
    return "unbounded" if estimate.value > 1 else "0"


def _beside(value: float, error: float, digits: int = 4) -> str:
    """A number with its usual digits, or as many more as it takes to show its error."""
    if not math.isfinite(value):
        return str(value)
    if value and error > 0:
        apart = math.floor(math.log10(abs(value))) - math.floor(math.log10(min(error, 1e300)))
        digits = min(max(digits, apart + 2), 15)
    return number(value) if 1000 <= abs(value) < 1e9 and error >= 10 else f"{value + 0.0:,.{digits}g}"
