"""Records laid end to end, and cut into the stripes that the lanes carry. The cuts depend on the data alone."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.job import BEGIN, LENGTH
from bimarkov.engine.lanes import WIDTH

MOST_KINDS = 2**16
SHORTEST_STRIPE, LONGEST_STRIPE = 16, 4096
OVERLAP = 192
TASKS = 8  # for a track of middling length; each costs some time under the GIL
LEAST_TASK, MOST_TASK = 2**14, 2**19  # observations: worth a thread's waking, and quick to interrupt


def read_only(array: np.ndarray, dtype: type) -> np.ndarray:
    """One array type for the kernels, so that they compile once."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def _stripe_length(total: int, records: int) -> int:
    """A length that fills whole tiles of WIDTH stripes. Long ones waste less on overlaps; short stay cached."""
    tiles = 1 if total < 2048 * WIDTH else 2 * -(-total // (2 * WIDTH * LONGEST_STRIPE))
    lanes = tiles * WIDTH
    return max(SHORTEST_STRIPE, -(-total // max(lanes - records + 1, lanes // 2)))


def _split_into_tasks(lengths: Integers, shares: int = 1) -> list[slice]:
    """Runs of whole tiles, each enough work for one call of the kernel. The lengths must descend.

    They may be one of several `shares` of the whole work.
    """
    if (len(lengths) + WIDTH) * lengths[0] <= LEAST_TASK:
        return [slice(0, len(lengths))]
    tiles = lengths[::WIDTH] * WIDTH
    work = np.cumsum(tiles)
    share = min(max(int(work[-1]) * shares // TASKS, LEAST_TASK), MOST_TASK)
    edges = [0, *(np.flatnonzero(np.diff((work - tiles // 2) // share)) + 1).tolist(), len(work)]
    return [slice(low * WIDTH, high * WIDTH) for low, high in pairwise(edges)]


class Repeats(NamedTuple):
    """Stripes repeated, to be run once from each state."""

    stripes: Integers
    starts: Floats
    tasks: list[tuple[int, slice]]  # each with the task of the track that its stripes come from
    place: Integers  # for each stripe of the track, which run of repeats is its own


class Track:
    """Observations ready for the sweep.

    Args:
        values: a row of numbers for each observation.
        kinds: a small whole number for each observation. Left out, every kind is 1.
        lengths: how many observations each record has, at least one.
        opens: with no `kinds`, whether each record's first observation has kind 0 instead.
    """

    def __init__(self, values: Floats, kinds: Integers | None, lengths: Integers, opens: bool = False) -> None:
        self.values = read_only(values, np.float64)
        self.kinds = read_only(np.empty(0) if kinds is None else kinds, np.uint16)
        self.lengths = lengths
        self.edges = np.concatenate([[0], np.cumsum(lengths)])
        self.stripe_length = _stripe_length(len(values), len(lengths))

        pieces = -(-lengths // self.stripe_length)
        lasts = np.cumsum(pieces) - 1
        firsts = lasts - pieces + 1
        record = np.repeat(np.arange(len(lengths)), pieces)
        piece = np.arange(len(record)) - firsts[record]
        begins = self.edges[record] + piece * lengths[record] // pieces[record]
        ends = np.concatenate([begins[1:], self.edges[-1:]])
        stripes = np.array([begins, ends - begins, (piece == 0) & opens]).T

        order = np.argsort(-stripes[:, LENGTH], kind="stable")  # so that the lanes of a tile end together
        self.stripes: Integers = np.ascontiguousarray(stripes[order])
        self.longest = int(self.stripes[0, LENGTH])
        place = np.argsort(order)
        self.firsts, self.lasts = place[firsts], place[lasts]
        """Each record's first and last stripe."""
        later = np.flatnonzero(piece)
        self.before_seams, self.after_seams = place[later - 1], place[later]
        """The stripes on either side of each seam, in the order of the data."""
        self.tasks = _split_into_tasks(self.stripes[:, LENGTH])
        self._repeats: dict[int, Repeats] = {}

    @cached_property
    def with_overlaps(self) -> Integers:
        """The short stretches just before the stripes, the stripes, and the stretches after. Those may be empty."""
        overlap = min(OVERLAP, self.stripe_length // 3)
        lead_in, lead_out = np.zeros((2, *self.stripes.shape), np.int64)
        seams = self.stripes[self.after_seams, BEGIN]
        lead_in[self.after_seams, BEGIN], lead_out[self.before_seams, BEGIN] = seams - overlap, seams
        lead_in[self.after_seams, LENGTH] = lead_out[self.before_seams, LENGTH] = overlap
        return np.array([lead_in, self.stripes, lead_out])

    def from_each_state(self, n: int) -> Repeats:
        """The stripes that have a seam, each n times over."""
        if n not in self._repeats:
            seamed = np.zeros(len(self.stripes), np.bool_)
            seamed[self.before_seams] = seamed[self.after_seams] = True
            stripes = np.repeat(self.stripes[seamed], n, axis=0)
            starts = np.eye(n)[np.arange(len(stripes)) % n]
            tasks, low = [], 0
            for home, part in enumerate(self.tasks):
                high = low + n * int(np.count_nonzero(seamed[part]))
                pieces = _split_into_tasks(stripes[low:high, LENGTH], len(self.tasks)) if high > low else []
                tasks += [(home, slice(low + piece.start, min(low + piece.stop, high))) for piece in pieces]
                low = high
            self._repeats[n] = Repeats(stripes, starts, tasks, np.cumsum(seamed) - 1)
        return self._repeats[n]

    def locate(self, index: int) -> tuple[int, int]:
        """The record that an observation belongs to, and its position there."""
        record = int(np.searchsorted(self.edges, index, side="right")) - 1
        return record, index - int(self.edges[record])
