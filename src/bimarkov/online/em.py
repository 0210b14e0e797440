"""Online EM: the 2015 paper's algorithm, for every family."""

from __future__ import annotations

from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine import online_steps
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.models.encoding import Statistics
from bimarkov.models.hidden import HiddenChain
from bimarkov.online.feed import Feed, Needs, plain_law
from bimarkov.online.learner import NO_AVERAGE, START_AFTER, Learner, number_within
from bimarkov.online.moments import Estimates, moments_for
from bimarkov.online.stream import feed_for

EXPONENT, EMPHASIS = 0.6, 2.0
WARM_UP, LONGEST_WARM_UP = 200, 20_000
FLOOR, FLOOR_OF_PLAIN_SUMS = 1e-6, 1e-12
REACH, PATIENCE = 10.0, 50
KERNEL_PACE, PYTHON_PACE = 1 / 16, 1 / 4  # a block's share of the observations that are remembered
OWN_CHANNEL_BATCH, LARGEST_BATCH = 256, 2**22
UNEXPLAINED, MOST_WILD = 50.0, 0.02  # in a batch: how far below the usual score is wild, and how many can be


class OnlineEM(Learner):
    """Learn a model in one pass, by an M-step after each short block from statistics that forget the past.

    Args:
        start: A model, or a family's name.
        exponent: Observation t enters the statistics with the share `t ** -exponent`. The default is 0.6, or with
            `forgetting`, 1. On its own, 1 gives plain sums.
        forgetting: A factor such as 0.999 by which each observation discounts those before, to follow a change.
        average: Whether `model` is the mean of the iterates, weighted by t squared. By default it is, except with
            `forgetting` or plain sums.
        restart: Whether that mean starts afresh when the stream has plainly changed.
        warm_up: How many observations come before the first M-step. The default is 200, or more from 8 states up.
        block: How many come between M-steps. By default this grows from 16 with the statistics' memory.
        batch: For a large model: take the statistics from a sweep over each batch of this many observations.
        start_after: For a family's name, how many observations the start is fitted to.
        rng: The seed of that fit.
        **shape: For a family's name, its size, as in `fit`.

    >>> from bimarkov import MMPP
    >>> online = OnlineEM(MMPP([[-3, 3], [3, -3]], rates=[15, 8]))
    >>> online.update(MMPP([[-0.3, 0.3], [0.6, -0.6]], rates=[6, 1]).simulate(100_000, rng=0))
    >>> online.model.rates.round().tolist()
    [6.0, 1.0]
    """

    name = "em"

    def __init__(
        self,
        start: Model | str,
        *,
        exponent: float | None = None,
        forgetting: float | None = None,
        average: bool | None = None,
        restart: bool = True,
        warm_up: int | None = None,
        block: int | None = None,
        batch: int | None = None,
        start_after: int = START_AFTER,
        rng: int = 0,
        **shape: Any,
    ) -> None:
        if exponent is None:
            exponent = 1.0 if forgetting else EXPONENT
        exponent = number_within(exponent, "exponent", 0.5, 1)
        forgetting = number_within(1.0 if forgetting is None else forgetting, "forgetting", 0.5, 1)
        for name, switch in (("average", average), ("restart", restart)):
            if switch not in (None, True, False):
                raise InputError(f"{name} is {switch!r}. Give True or False.")
        if block is not None and batch is not None:
            raise InputError("block and batch are both given, but each batch ends with an M-step. Leave block out.")
        options = {
            "exponent": exponent,
            "forgetting": forgetting,
            "average": bool(exponent < forgetting == 1 if average is None else average),
            "restart": bool(restart),
            "warm_up": warm_up if warm_up is None else checks.whole_number(warm_up, "warm_up", 0, 2**53),
            "block": block if block is None else checks.whole_number(block, "block", 1, 2**53),
            "batch": batch if batch is None else checks.whole_number(batch, "batch", 16, LARGEST_BATCH),
        }
        self._begin(start, options, start_after, rng, shape)

    def _prepared(self, start: Model) -> Feed[Any]:
        options = self.options
        warm_up, block, batch = options["warm_up"], options["block"], options["batch"]
        if warm_up is None:  # early steps on a few samples for each of many states would merge some states for good
            warm_up = min(max(WARM_UP, len(start.links) ** 3 // 2), LONGEST_WARM_UP)
        if isinstance(start, HiddenChain) and moments_for(start.channel) is Estimates:
            batch = batch or block or OWN_CHANNEL_BATCH
        # Plain sums stay exactly those of EM. Sums that forget can be taken over by a freak stretch, so have guards.
        forgets = min(options["exponent"], options["forgetting"]) < 1
        floor = FLOOR if forgets else FLOOR_OF_PLAIN_SUMS
        feed = feed_for(
            start, Needs(sums=True, exact=not batch, learns=True, backlog=batch or 0, floor=floor, scores=True)
        )
        w = feed.w
        w.exponent, w.forgetting, w.block = options["exponent"], options["forgetting"], batch or block or 0
        w.emphasis = EMPHASIS if options["average"] else NO_AVERAGE
        w.method = online_steps.EM if feed.steps_in_kernel and not batch else online_steps.IN_PYTHON
        w.pace = KERNEL_PACE if w.method == online_steps.EM else PYTHON_PACE
        w.due = max(-(-warm_up // batch), 1) * batch if batch else max(warm_up, block or online_steps.SHORTEST_BLOCK)
        if forgets:
            w.reach, w.patience, w.restarts = REACH, PATIENCE, int(options["average"] and options["restart"])
        return feed

    def _run(self, part: Floats, reports: list[Floats] | None, first: int) -> None:
        feed, w = self._live, self._live.w
        if w.gathers:
            super()._run(part, reports, first)
            return
        own: list[Floats] = []
        before, count = feed.log_likelihood, w.backlog_count
        super()._run(part, own, first)
        if reports is not None:
            reports += own
        w.backlog[count : count + len(part), -1] = np.diff(np.concatenate([[before], *(each[:, -1] for each in own)]))
        if not w.backlog_count:
            self._sweep_batch()

    def _sweep_batch(self) -> None:
        """Add the full backlog's statistics to the ledger, with the weight of its last observation."""
        feed, w = self._live, self._live.w
        rows, scores = w.backlog[:, :-1], w.backlog[:, -1]
        wild = scores < np.median(scores) - UNEXPLAINED
        if w.reach < np.inf and 0 < wild.sum() <= max(MOST_WILD * len(rows), 2):
            rows = feed.tamed(rows, wild)
        law = np.maximum(plain_law(w.anchor), 1e-200)
        totals = feed.sweep(self.current, rows, law, w.seen == len(rows))
        online_steps.settle(w.memory)
        w.ledger, w.anchor = w.ledger + totals, w.law

    def _step(self) -> None:
        online_steps.settle(self._live.w.memory)
        self._live.maximise()

    @property
    def statistics(self) -> Statistics:
        """The discounted statistics. With `batch`, only whole batches count in them."""
        return self._feed.summary(self.current)
