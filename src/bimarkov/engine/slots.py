"""The sweep's vectors cover one level's phases at a time. This lays them out over all the states."""

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.jit import kernel


@kernel
def spread(rows: Floats, levels: Integers, slots: Integers, result: Floats) -> None:
    """Write row t to the states `slots[levels[t]]` of a zeroed result. A slot past the last state is padding."""
    for t in range(len(rows)):
        for j in range(rows.shape[1]):
            if slots[levels[t], j] < result.shape[1]:
                result[t, slots[levels[t], j]] = rows[t, j]
