"""Records laid end to end, and cut into the stripes that the lanes carry. Threads never change the cuts."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers, edges_of
from bimarkov.engine.job import BEGIN, LENGTH
from bimarkov.engine.lanes import WIDTH

MOST_KINDS = 2**16
SHORTEST_STRIPE, LONGEST_STRIPE = 16, 4096
SEAMS_COST = 2000  # on short records, about as much as so many steps of a tile, times its states plus three
OVERLAP = 192
TASKS = 8  # for a track of middling length; each costs some time under the GIL
LEAST_TASK, MOST_TASK = 2**14, 2**19  # observations: worth a thread's waking, and quick to interrupt


def read_only(array: np.ndarray, dtype: type) -> np.ndarray:
    """One array type for the kernels, so that they compile once."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def _stripe_length(total: int, lengths: Integers, states: int) -> int:
    """A length that fills whole tiles of WIDTH stripes. Long ones waste less on overlaps; short stay cached."""
    if (longest := int(lengths[lengths.argmax()])) * (states + 3) <= SEAMS_COST:
        return longest
    tiles = 1 if total < 2048 * WIDTH else 2 * -(-total // (2 * WIDTH * LONGEST_STRIPE))
    lanes = tiles * WIDTH
    return max(SHORTEST_STRIPE, -(-total // max(lanes - len(lengths) + 1, lanes // 2)))


def _split_into_tasks(lengths: Integers) -> list[slice]:
    """Runs of whole tiles, each enough work for one call of the kernel. The lengths must descend."""
    if (len(lengths) + WIDTH) * int(lengths[0]) <= LEAST_TASK:
        return [slice(0, len(lengths))]
    tiles = lengths[::WIDTH] * WIDTH
    work = tiles.cumsum()
    share = min(max(int(work[-1]) // TASKS, LEAST_TASK), MOST_TASK)
    edges = [0, *(np.flatnonzero(np.diff((work - tiles // 2) // share)) + 1).tolist(), len(work)]
    return [slice(low * WIDTH, min(high * WIDTH, len(lengths))) for low, high in pairwise(edges)]


class Transfer(NamedTuple):
    """One call's share of the transfer matrices: the rows for some states, in some stripes of one task."""

    task: int
    stripes: slice
    states: slice


class Track:
    """Observations ready for the sweep.

    Args:
        values: a row of numbers for each observation.
        kinds: a small whole number for each observation. Left out, every kind is 1.
        lengths: how many observations each record has, at least one.
        opens: with no `kinds`, whether each record's first observation has kind 0 instead.
        states: how dear a step is, in states of a hidden chain. The dearer, the shorter the records worth cutting.
    """

    def __init__(
        self, values: Floats, kinds: Integers | None, lengths: Integers, opens: bool = False, states: int = 12
    ) -> None:
        self.values = read_only(values, np.float64)
        self.kinds = read_only(np.empty(0) if kinds is None else kinds, np.uint16)
        self.lengths = lengths
        self.edges = edges_of(lengths)
        self.stripe_length = _stripe_length(len(values), lengths, states)

        pieces = -(-lengths // self.stripe_length)
        bounds = edges_of(pieces)  # of each record's stripes
        record = np.arange(len(lengths)).repeat(pieces)
        piece = np.arange(len(record)) - bounds[record]
        begins = self.edges[record] + piece * lengths[record] // pieces[record]
        sizes = np.concatenate([begins[1:], self.edges[-1:]]) - begins

        order = (-sizes).argsort(kind="stable")  # so that the lanes of a tile end together
        self.stripes: Integers = np.array([begins, sizes, (piece == 0) & opens]).T.take(order, 0)
        self.longest = int(self.stripes[0, LENGTH])
        place = order.argsort()
        self.firsts, self.lasts = place[bounds[:-1]], place[bounds[1:] - 1]
        """Each record's first and last stripe."""
        [later] = piece.nonzero()
        self.before_seams, self.after_seams = place[later - 1], place[later]
        """The stripes on either side of each seam, in the order of the data."""
        self.tasks = _split_into_tasks(self.stripes[:, LENGTH])

    @cached_property
    def seamed(self) -> int:
        """No stripe from this one on has a seam."""
        return 1 + int(np.maximum(self.before_seams, self.after_seams).max(initial=-1))

    @cached_property
    def with_overlaps(self) -> Integers:
        """The short stretches just before the stripes, the stripes, and the stretches after. Those may be empty."""
        overlap = min(OVERLAP, self.stripe_length // 3)
        lead_in, lead_out = np.zeros((2, *self.stripes.shape), np.int64)
        seams = self.stripes[self.after_seams, BEGIN]
        lead_in[self.after_seams, BEGIN], lead_out[self.before_seams, BEGIN] = seams - overlap, seams
        lead_in[self.after_seams, LENGTH] = lead_out[self.before_seams, LENGTH] = overlap
        return np.array([lead_in, self.stripes, lead_out])

    def transfers(self, n: int) -> list[Transfer]:
        """The calls that run every stripe that has a seam from each of n states."""
        share = min(max(len(self.values) * n // 2, LEAST_TASK), 4 * MOST_TASK)
        calls = []
        for task, part in enumerate(self.tasks):
            if part.start < self.seamed:
                stripes = slice(part.start, min(part.stop, self.seamed))
                rows = -(-share // ((stripes.stop - stripes.start) * self.longest))
                calls += [Transfer(task, stripes, slice(low, low + rows)) for low in range(0, n, rows)]
        return calls

    def locate(self, index: int) -> tuple[int, int]:
        """The record that an observation belongs to, and its position there."""
        record = int(np.searchsorted(self.edges, index, side="right")) - 1
        return record, index - int(self.edges[record])
