"""Whether two models give the same observed process (6.1)."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from bimarkov.analysis.words import Process, alphabet, prefixed, process_of, spanning, time_scales
from bimarkov.arrays import Floats
from bimarkov.models import checks
from bimarkov.models.base import Model

NEGLIGIBLE = 1e-14  # a probability this far below that from the likeliest state may be a zero that was rounded
SAME_LAW = 1e-9  # the relative difference between parameters of one law of the samples


def equivalent(first: Model, second: Model, tol: float = 1e-6) -> bool:
    """Whether no record, however long, could tell two models apart. Their families and sizes may differ.

    Finitely many events settle it. `tol` is the relative difference allowed between their probabilities.

    >>> from bimarkov import MAP, MMPP
    >>> equivalent(MMPP([[-1, 1], [2, -2]], rates=[5, 5]), MAP([[-5]], [[5]]))
    True
    """
    tol = float(checks.non_negative(checks.numbers(tol, "tol", ()), "tol", "A tolerance"))
    one, other = process_of(first), process_of(second)
    if one.kind != other.kind:
        return False
    one, other = _aligned(one, other)
    scales, split = time_scales([one, other]), len(one.start)
    letters = alphabet(one, scales), alphabet(other, scales)

    def longer(column: Floats) -> Floats:
        return np.hstack([prefixed(letters[0], column[:split]), prefixed(letters[1], column[split:])])

    for column in spanning(np.ones(split + len(other.start)), longer):
        words = longer(column)
        p, q = words[:, :split] @ one.start, words[:, split:] @ other.start
        if np.any(np.abs(p - q) > tol * np.maximum(p, q) + NEGLIGIBLE * words.max(axis=1)):
            return False
    return True


def _aligned(one: Process, other: Process) -> tuple[Process, Process]:
    """The two with the same marks and signs, in the same order."""
    names: dict[Hashable, Hashable] = {}
    for name in [*one.signs, *other.signs]:
        twins = (known for known in names.values() if _same_law(name, known)) if isinstance(name, tuple) else iter(())
        names[name] = next(twins, name)
    marks = max(len(one.moves), len(other.moves))

    def widened(process: Process) -> Process:
        signs = {name: np.zeros(len(process.start)) for name in names.values()}
        for name, chances in process.signs.items():
            signs[names[name]] += chances
        moves = np.pad(process.moves, ((0, marks - len(process.moves)), (0, 0), (0, 0)))
        return process._replace(moves=moves, signs=signs)

    return widened(one), widened(other)


def _same_law(law: tuple[Any, ...], other: Hashable) -> bool:
    if not isinstance(other, tuple) or len(law) != len(other) or law[0] != other[0]:
        return False
    return bool(np.allclose(law[1:], other[1:], rtol=SAME_LAW, atol=0))
