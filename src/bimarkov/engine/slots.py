"""The sweep's vectors cover one level's phases at a time. These go between them and vectors over all the states.

A row of `slots` lists the states that a vector's entries stand for. A slot past the last state is padding.
"""

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import kernel


@kernel
def spread(rows: Floats, levels: Integers, slots: Integers, result: Floats) -> None:
    """Write row t to the states `slots[levels[t]]` of a zeroed result."""
    for t in range(len(rows)):
        for j in range(rows.shape[1]):
            if slots[levels[t], j] < result.shape[1]:
                result[t, slots[levels[t], j]] = rows[t, j]


@kernel
def restrict(law: Floats, slots: Integers, rows: Floats, masses: Floats) -> int:
    """Write the law given each row of slots, and their probability. Return the first row that has none, or -1."""
    for r in range(len(slots)):
        masses[r] = 0.0
        for j in range(slots.shape[1]):
            rows[r, j] = law[slots[r, j]] if slots[r, j] < len(law) else 0.0
            masses[r] += rows[r, j]
        if masses[r] == 0:
            return r
        for j in range(slots.shape[1]):
            rows[r, j] /= masses[r]
    return -1


@kernel
def pull_back(gradients: Floats, slots: Integers, masses: Floats, pull: Floats, exposure: Floats) -> None:
    """From gradients for `restrict`'s rows, add up the law's: it is the pull less the exposure."""
    for r in range(len(slots)):
        for j in range(slots.shape[1]):
            if slots[r, j] < len(pull):
                pull[slots[r, j]] += gradients[r, j] / masses[r]
                exposure[slots[r, j]] += 1 / masses[r]
