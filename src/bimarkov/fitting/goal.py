"""When to give up on a larger model, which matters only if it gains enough on a smaller one.

Excerpts may miss what is rare or slow, so they never end a search. Those that show no sign of the gain are left
early, and then the whole data get less time to show it.
"""

import math
from typing import Any

from bimarkov.errors import InputError
from bimarkov.fitting.climb import Climb
from bimarkov.models.base import Model
from bimarkov.models.encoding import Encoding

# A sixth of the records shows a sixth of the gain. If BIC set the gain, that is twice what fitting noise gives.
SIGN = 1 / 6
TELLING_SHARE = 1 / 7  # of the records: smaller excerpts could hide the gain in their noise
FIRST_LOOK, EARLY_LOOK, BETWEEN_LOOKS = 10, 7, 5  # in iterations


class Goal:
    """A `gain` on the log-likelihood of a `rival`, which is shaped like the starts. It follows one search."""

    def __init__(self, rival: Model, log_likelihood: float, observations: int, gain: float) -> None:
        self.rival, self.log_likelihood, self.observations, self.gain = rival, log_likelihood, observations, gain
        self._on_excerpts = self._is_unlikely = False
        self._base, self._height = log_likelihood, log_likelihood + gain

    def _rival_on(self, excerpts: Encoding[Any]) -> float:
        """Excerpts on which the rival has no likelihood discourage no start."""
        try:
            return excerpts.log_likelihood(self.rival)
        except InputError:
            return -math.inf

    def screen_on(self, excerpts: Encoding[Any]) -> None:
        """Unless they show the whole gain, a long race on them would only send every start after the same noise."""
        self._on_excerpts, self._base = True, self._rival_on(excerpts)
        self._height = self._base + self.gain

    def move_on(self, leader: Climb, excerpts: Encoding[Any] | None) -> None:
        """Note how the last excerpts ended, and turn to longer ones, or with None to the whole data."""
        is_telling = leader.problem.observations >= TELLING_SHARE * self.observations
        self._is_unlikely = is_telling and leader.log_likelihood < self._base + SIGN * self.gain
        self._on_excerpts = excerpts is not None
        self._base = self.log_likelihood if excerpts is None else self._rival_on(excerpts)
        self._height = self._base + (SIGN if self._on_excerpts else 1) * self.gain

    def looks(self, until: int) -> list[int]:
        """The iterations at which to ask whether the goal is still open."""
        return [
            *range(EARLY_LOOK if self._is_unlikely and not self._on_excerpts else FIRST_LOOK, until, BETWEEN_LOOKS),
            until,
        ]

    def is_open_to(self, climb: Climb) -> bool:
        """Whether a climb is worth more iterations."""
        if climb.converged:
            return False
        if self._on_excerpts:  # where it would go on gaining from noise, so that its pace says little
            return climb.log_likelihood >= self._height
        if self._is_unlikely:  # its way up to the rival only undoes what it learnt from that noise
            return climb.may_reach(self._height, floor=self._base)
        return climb.may_reach(self._height)
