"""Where each dwell falls among the pieces on which the survivor matrix is tabulated."""

from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.pieces import locate
from bimarkov.models.missed.stays import EXACT_EDGES, EXACT_PIECES


class Layout(NamedTuple):
    """One level's pieces: the exact ones for each of two dead times, if there is one, and then the asymptotic."""

    dead_time: float
    first: float  # the length of the first asymptotic piece
    asymptotic: int

    @property
    def exact(self) -> int:
        return 2 * EXACT_PIECES if self.dead_time else 0


def lay_out(durations: Floats, dead_time: float) -> tuple[Layout, Floats]:
    """Pieces that cover these dwells, and each dwell's time, position and piece, as `Interpolated` takes them."""
    first = dead_time or min(float(durations.min(where=durations > 0, initial=np.inf)), float(durations.sum()) or 1.0)
    stretch = np.searchsorted([2 * dead_time, 3 * dead_time], durations, side="right")
    times = durations - (stretch + 1) * dead_time
    piece, position = locate(times, first)
    count = max(2, int(piece.max(initial=0)) + 1)
    if dead_time:
        exact = stretch < 2
        within = np.clip(times[exact], 0.0, dead_time * (1 - 1e-15))
        piece[exact], position[exact] = locate(within, dead_time * EXACT_EDGES[1])
        piece = piece + stretch * EXACT_PIECES
    return Layout(dead_time, first, count), np.column_stack([times, position, piece])
