"""Chapter 7's recursive estimators of continuous-time chains. They climb the score in the logarithms of the rates."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from bimarkov.engine import online_steps
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.models.continuous import ContinuousModel
from bimarkov.online.event_feed import EventFeed
from bimarkov.online.feed import Feed, Needs
from bimarkov.online.learner import NO_AVERAGE, START_AFTER, Learner, number_within

MOST_PARAMETERS = 2048


def _shared_options(warm_up: int, leeway: float) -> dict[str, float]:
    return {
        "warm_up": checks.whole_number(warm_up, "warm_up", 0, 2**53),
        "leeway": number_within(leeway, "leeway", 1, 1e30),
    }


def _feed_within(start: Model, needs: Needs, leeway: float) -> EventFeed:
    """A workspace whose values may move by up to this factor either way: the compact set of (7.8)."""
    if not isinstance(start, ContinuousModel):
        raise InputError(f"Chapter 7's estimators are for continuous time, not a {type(start).__name__}. Use OnlineEM.")
    if (count := sum(np.count_nonzero(values) for values in start.free.values())) > MOST_PARAMETERS:
        raise InputError(f"The model has {count:,} parameters, but the limit is {MOST_PARAMETERS:,}. Use OnlineEM.")
    feed = EventFeed(start, needs)
    feed.w.bounds = np.outer(feed.w.values, [1 / leeway, leeway])
    return feed


class ScoreRecursion(Learner):
    """The recursion (7.1) with the true score (7.12), and its outer products (7.6) as the information.

    It is the most precise of the estimators from a good start, and unreliable from a poor one.

    Args:
        start: A model in continuous time, or its family's name.
        ridge: The sum of outer products starts at this multiple of the identity.
        warm_up: How many observations come before the first step.
        leeway: The factor by which a rate may move from its start.

    `start_after`, `rng` and `**shape` are as for `OnlineEM`.
    """

    name = "score"
    _method: ClassVar[int] = online_steps.SCORE

    def __init__(
        self,
        start: Model | str,
        *,
        ridge: float = 10.0,
        warm_up: int = 0,
        leeway: float = 1000.0,
        start_after: int = START_AFTER,
        rng: int = 0,
        **shape: Any,
    ) -> None:
        options = {"ridge": number_within(ridge, "ridge", 0), **_shared_options(warm_up, leeway)}
        self._begin(start, options, start_after, rng, shape)

    def _prepared(self, start: Model) -> Feed[Any]:
        feed = _feed_within(start, Needs(sums=True, learns=True, information=True), self.options["leeway"])
        w = feed.w
        w.method, w.warm_up, w.emphasis = self._method, self.options["warm_up"], NO_AVERAGE
        w.block = w.due = 1
        w.inverse = np.eye(w.free_count) / self.options["ridge"]
        return feed


class LindgrenHolst(ScoreRecursion):
    """The recursion (7.1) as printed, with (7.5) in place of the score. It is here for study.

    That vector leaves out the derivative of the filter, and the recursion drifts away even from the true parameter.
    """

    name = "lindgren-holst"
    _method = online_steps.INCOMPLETE_SCORE


class RydenRecursion(Learner):
    """Rydén's projected (7.8) and averaged (7.9) recursion, which treats blocks as independent stationary records.

    Args:
        start: A model in continuous time, or its family's name.
        gain: Block m moves the rates' logarithms by `gain * m ** -exponent` times its score.
        exponent: Above 0.5, up to 1.
        block: The observations in a block.
        warm_up: How many observations come before the first step. Their blocks count towards m.
        leeway: The factor by which a rate may move from its start.

    `start_after`, `rng` and `**shape` are as for `OnlineEM`.
    """

    name = "ryden"

    def __init__(
        self,
        start: Model | str,
        *,
        gain: float = 0.1,
        exponent: float = 0.6,
        block: int = 20,
        warm_up: int = 0,
        leeway: float = 1000.0,
        start_after: int = START_AFTER,
        rng: int = 0,
        **shape: Any,
    ) -> None:
        options = {
            "gain": number_within(gain, "gain", 0),
            "exponent": number_within(exponent, "exponent", 0.5, 1),
            "block": checks.whole_number(block, "block", 2, 2**22),
            **_shared_options(warm_up, leeway),
        }
        self._begin(start, options, start_after, rng, shape)

    def _prepared(self, start: Model) -> Feed[Any]:
        block = self.options["block"]
        feed = _feed_within(start, Needs(learns=True, backlog=block), self.options["leeway"])
        feed.w.block, feed.w.due = block, (self.options["warm_up"] // block + 1) * block
        return feed

    def _step(self) -> None:
        feed: Any = self._live
        w = feed.w
        model = feed.start.with_free(feed.free_of(w.values))  # without any initial law of the start's
        gradient = model.encode([feed.record(w.backlog)]).expect(model).gradient
        score = w.values * np.concatenate([*(gradient[name].ravel() for name in feed.places), [0.0]])
        move = self.options["gain"] * (w.seen // w.block) ** -self.options["exponent"] * score
        values, shares = np.clip(w.values * np.exp(np.minimum(move, 200.0)), *w.bounds.T), w.is_probability > 0
        values[shares] /= values[shares].sum()
        w.values = values
