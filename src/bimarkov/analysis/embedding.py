"""Whether a transition matrix is a continuous-time chain seen at equal steps (8.3)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bimarkov.analysis import generators
from bimarkov.analysis.logarithms import Logarithms
from bimarkov.analysis.rounding import slack_shown
from bimarkov.arrays import Floats
from bimarkov.data.checks import span
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.matrices import hollow, with_diagonal

ARITHMETIC = 1e-12  # what rounding in double precision may leave in an entry
SINGULAR = 1e-14
MOST_MENDED, MOST_STARTS = 8, 3


@dataclass(frozen=True)
class Embedding:
    """The generators Q for which `exp(Q dt)` is a given matrix.

    Attributes:
        generators: All that were found, each validated. There is at most one for each branch of the logarithm.
        exists, unique: Whether there is one, and exactly one. None means that this could not be decided.
        reason: Why, in words.
        nearest: The first of the generators, or else the valid generator that came nearest.
        distance: The sum of `|P - exp(nearest dt)|`, with the rows of P scaled to sum to 1.
        rounding: The most by which any entry was allowed to be off.
    """

    generators: list[Floats]
    exists: bool | None
    unique: bool | None
    reason: str
    nearest: Floats
    distance: float
    rounding: float


def embed(P: Any, dt: Any = 1.0, decimals: float | None = None) -> Embedding:
    """Find every generator Q with `exp(Q dt) = P`, and the nearest one if there is none.

    P counts as rounded as far as its digits show. `decimals` says so instead: a whole number, or `math.inf` for exact.

    >>> embed([[0.9, 0.1], [0.2, 0.8]]).generators[0].round(3).tolist()
    [[-0.119, 0.119], [0.238, -0.238]]
    """
    given, slack = _checked(P, decimals)
    dt = positive_step(dt)
    P, n = given / given.sum(axis=1, keepdims=True), len(given)
    blur, least = float(slack.sum(axis=1).max()), float(np.abs(np.linalg.eigvals(P)).min())
    logarithms = Logarithms(P, min(blur, least / 4)) if least > SINGULAR else None
    starts, found = [], []
    if logarithms:
        ranked = sorted((_shortfall(logarithms.branch(turns)), turns) for turns in logarithms.turns)
        for rank, (shortfall, turns) in enumerate(ranked):
            is_noise = shortfall <= (2 * blur + n * 1e-14) / least  # the logarithm magnifies errors so much
            if rank >= MOST_MENDED and not is_noise:
                break
            starts.append(generators.clipped(logarithms.branch(turns)))
            # Clipping what is only noise may move the exponential further than arithmetic would.
            floor = 1e-7 if is_noise and not blur else ARITHMETIC
            found.append(generators.within(given, slack + floor, starts[-1]))
    valid = _distinct([Q for Q in found if Q is not None])
    closest = valid[0] if valid else _nearest(P, starts)
    if not valid and (logarithms or blur):  # it may lie on a continuum, or where rounding has moved the eigenvalues
        valid = [Q for Q in [generators.within(given, slack + ARITHMETIC, closest)] if Q is not None]
        closest = valid[0] if valid else closest
    doubt = _doubt(logarithms, least, blur)
    exists = True if valid else None if doubt else False
    unique = False if len(valid) > 1 or exists is False else None if doubt else True
    reason = " ".join(filter(None, [_verdict(P, logarithms, len(valid), bool(doubt), dt), doubt]))
    if blur:
        reason += f" Entries were taken as rounded, by up to {slack.max():.0e}."
    distance = generators.distance(P, closest)
    return Embedding([Q / dt for Q in valid], exists, unique, reason, closest / dt, distance, float(slack.max()))


def positive_step(dt: Any) -> float:
    """The time that a transition matrix spans."""
    if not span(dt, "dt"):
        raise InputError("dt is 0. Give the time between the two looks at the chain.")
    return span(dt, "dt")


def _checked(P: Any, decimals: float | None) -> tuple[Floats, Floats]:
    """The matrix, and how far each entry may be off."""
    is_single = hasattr(P, "__array__") and np.asarray(P).dtype == np.float32
    P = checks.square(P, "P")
    P = checks.non_negative(np.where((P < 0) & (P > -ARITHMETIC), 0.0, P), "P", "A probability")
    if decimals is None:
        slack = np.full(P.shape, 5e-7) if is_single else slack_shown(P)
    else:
        places = decimals if decimals == np.inf else checks.whole_number(decimals, "decimals", 1, 300)
        slack = np.full(P.shape, 0.5 * 10.0**-places)
    totals = P.sum(axis=1)
    for row in np.flatnonzero((np.abs(totals - 1) > slack.sum(axis=1) + 1e-10) | (totals == 0))[:1]:
        raise InputError(
            f"Row {row} of P sums to {totals[row]:.12g}, further from 1 than rounding explains. Give a row of "
            "probabilities for each state that the chain starts from, or for counts use fit_generator."
        )
    return (P if slack.any() else P / totals[:, None]), slack


def _shortfall(logarithm: Floats) -> float:
    """How far below zero the lowest rate lies."""
    return -float(hollow(logarithm).min())


def _distinct(found: list[Floats]) -> list[Floats]:
    """One generator for each branch, the least oscillating first. Two branches differ by 2 pi in an eigenvalue."""
    kept: list[Floats] = []
    for Q in found:
        if all(np.linalg.norm(Q - other) > 1 for other in kept):
            kept.append(Q)
    return sorted(kept, key=lambda Q: np.abs(np.linalg.eigvals(Q).imag).sum())


def _nearest(P: Floats, starts: list[Floats]) -> Floats:
    starts = sorted([*starts, with_diagonal(P), with_diagonal(4 * P)], key=lambda Q: generators.distance(P, Q))
    return min((generators.nearest(P, Q) for Q in starts[:MOST_STARTS]), key=lambda Q: generators.distance(P, Q))


def _doubt(logarithms: Logarithms | None, least: float, blur: float) -> str:
    """What the search may have missed."""
    if blur >= least:
        return "An eigenvalue is within rounding of zero, so the fastest rates cannot be told. Use a shorter step."
    if not logarithms or logarithms.negative is not None:
        return ""
    if logarithms.repeated is not None:
        return (
            f"The eigenvalue {logarithms.repeated:.4g} is repeated, which may give a continuum of logarithms. "
            "Whether that holds further generators could not be decided."
        )
    return "" if logarithms.complete else "There are too many branches to try them all, so some were left out."


def _verdict(P: Floats, logarithms: Logarithms | None, count: int, doubtful: bool, dt: float) -> str:
    if count > 1:
        return f"There are {count} generators, on different branches of the logarithm. A shorter step tells them apart."
    if doubtful:
        return "There is a generator." if count else "No generator was found."
    if not logarithms:
        return "There is no generator: the matrix is singular, which would take an infinite rate."
    branches = len(logarithms.turns)
    if count:
        others = "is admissible" if branches == 1 else f"is valid, of the {branches} that are admissible"
        return f"There is exactly one generator: no other branch of the logarithm {others}."
    if logarithms.negative is not None:
        return f"There is no generator: the eigenvalue {logarithms.negative:.4g} is negative, which none can give."
    rates = hollow(logarithms.branch(logarithms.turns[0])) / dt
    source, target = np.unravel_index(rates.argmin(), rates.shape)
    others = "no other branch is admissible" if branches == 1 else f"none of its {branches} branches is valid"
    reason = f"the logarithm has the rate {rates.min():.3g} from state {source} to {target}, and {others}."
    for source, target in np.argwhere((checks.reachable(P) > 0) & (P == 0))[:1]:
        reason += f" State {source} leads to {target} but never in one step, which cannot be so in continuous time."
    return f"There is no generator: {reason}"
