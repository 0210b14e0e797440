"""Where each observation falls in the law that the model gave it beforehand."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bimarkov.arrays import Flags, Floats, Integers, edges_of
from bimarkov.engine.stage import Stage
from bimarkov.models.base import Model
from bimarkov.models.channels.normal import SURVEYED, rounding_variance
from bimarkov.models.flows import flow

PIECE = 2**15  # observations worked on at once, which keeps the temporary arrays in the cache


class Bounds(NamedTuple):
    """The predicted probability of a smaller value, and of one no greater. NaN for a missing observation."""

    low: Floats
    high: Floats

    def placed(self, where: Flags) -> "Bounds":
        """These bounds at the true entries, with missing ones between."""
        result = np.full((2, len(where)), np.nan)
        result[:, where] = self
        return Bounds(*result)


Parts: TypeAlias = dict[str, Bounds]
"""The bounds for each aspect of the observations, such as the gaps and the batch sizes, given those before it."""


def among(weights: Floats, chances: Floats, seen: Integers) -> Bounds:
    """For outcomes that are numbered, where `chances[k, i]` is the chance or rate of outcome k in state i."""
    below = np.cumsum(np.pad(chances, ((1, 0), (0, 0))), axis=0)
    return mixed(weights / np.maximum(weights @ below[-1], 1e-300)[:, None], below[seen], below[seen + 1])


def mixed(weights: Floats, low: Floats, high: Floats) -> Bounds:
    """The bounds under a mixture, from those under each of its laws. All have a row for each observation."""
    return Bounds(np.einsum("tk,tk->t", weights, low), np.einsum("tk,tk->t", weights, high))


def filtered(model: Model, records: Sequence[Any]) -> Floats:
    """The filter's rows for all the records, end to end."""
    return np.concatenate(model.filter(list(records)))


def preceding(rows: Floats, start: Floats, lengths: Sequence[int]) -> Floats:
    """For each row of records that lie end to end, the one before it, or `start` for a record's first."""
    result = np.roll(rows, 1, axis=0)
    result[edges_of(lengths)[:-1]] = start
    return result


def waited(priors: Floats, wait: Callable[[float, Floats], Stage], times: Floats) -> tuple[Floats, Floats]:
    """The chance that each wait would have ended sooner, and the law of the state if it has not."""
    logs, laws = np.empty(len(times)), np.empty(priors.shape)
    for part in pieces(len(times)):
        outcome = flow(priors[part], wait, np.ones(priors.shape[1]), times[part])
        logs[part], laws[part] = outcome.rows[:, 0], outcome.finals
    return -np.expm1(logs), laws


def grid_step(values: Floats) -> float:
    """The unit to which the values were rounded, or zero if they seldom repeat."""
    survey = values[:SURVEYED][values[:SURVEYED] == values[:SURVEYED]]
    return float(np.sqrt(12 * rounding_variance(survey))) if len(np.unique(survey)) < 0.9 * len(survey) else 0.0


def pieces(length: int) -> list[slice]:
    return [slice(begin, begin + PIECE) for begin in range(0, length, PIECE)]
