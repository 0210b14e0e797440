"""Starts for discrete-time chains, from the runs of their levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.arrays import Floats, edges_of
from bimarkov.data.checks import LARGEST_WHOLE, chunks
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import place_among
from bimarkov.data.series import Series, missing
from bimarkov.errors import InputError
from bimarkov.fitting.starts.drawing import (
    Drawer,
    Style,
    level_styles,
    phase_counts,
    shares,
    spread_rates,
    successions,
    to_others,
)
from bimarkov.models import checks
from bimarkov.models.channels.discrete import scalars
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.levels import Label

STYLES = Style.IN_SERIES, Style.SIDE_BY_SIDE, Style.DENSE
SLACK = 0.01  # the share of each move that goes against its style, so that none is ruled out


def symbols_of(records: Sequence[Series]) -> list[Label]:
    """The labels that occur in the records, in ascending order."""
    edges, found = edges_of([len(record) for record in records]), []
    for first, record in zip(edges, records, strict=False):
        for start, chunk in chunks(scalars(record.values, "a series of labels")):
            if chunk.dtype.kind == "f":
                for at in np.flatnonzero((chunk > np.floor(chunk)) | (np.abs(chunk) > LARGEST_WHOLE))[:1]:
                    place = place_among("sample", first + start + at, edges)
                    raise InputError(
                        f"{place} is {chunk[at]:.15g}, which is not a label. "
                        "Give whole numbers or text, or for noisy readings fit a hidden chain with a Gaussian channel."
                    )
            found.append(np.unique(chunk[~missing(chunk)]))
    labels = np.unique(np.concatenate(found))
    return (labels.astype(np.int64) if labels.dtype.kind == "f" else labels).tolist()


class Runs:
    """How long each level lasts, and which follows it, in some records of levels numbered from 0."""

    def __init__(self, levels: NDArray[Any], lengths: Floats, count: int) -> None:
        self.lengths = [lengths[levels == level] if level in levels else np.array([2.0]) for level in range(count)]
        onward = successions(levels, count, 0.2)
        np.fill_diagonal(onward, count == 1)
        self.onward = onward / onward.sum(axis=1, keepdims=True)

    @classmethod
    def of_steps(cls, levels: NDArray[Any], count: int) -> "Runs":
        runs = Dwells.merged(levels, np.ones(len(levels)))
        return cls(runs.levels, runs.durations, count)

    def transitions(self, number: int, phases: Sequence[int], rng: np.random.Generator) -> Floats:
        """A transition matrix with such runs. The first gives each level the style that suits its runs' spread."""
        if number == 0:
            peaked = (each.var() < each.mean() * (each.mean() - 1) for each in self.lengths)
            styles = [Style.IN_SERIES if is_peaked else Style.SIDE_BY_SIDE for is_peaked in peaked]
        else:
            styles = level_styles(STYLES, number - 1, len(phases), rng)
        blocks = [_block(*level, rng) for level in zip(styles, self.lengths, phases, strict=True)]
        H = np.block(
            [
                [
                    (exits * self.onward[a, b])[:, None]
                    * (0.9 * entry + 0.1 * entry * shares(rng, len(exits), len(entry)))
                    + (staying if a == b else 0.0)
                    for b, (_, _, entry) in enumerate(blocks)
                ]
                for a, (staying, exits, _) in enumerate(blocks)
            ]
        )
        return np.asarray(H / H.sum(axis=1, keepdims=True))


def _block(style: Style, lengths: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """The steps within a level, the chance of leaving it from each phase, and the law by which it is entered."""
    if count == 1:
        leaving = np.array([min(1 / lengths.mean(), 1 - SLACK)])
        return np.diag(1 - leaving), leaving, np.ones(1)
    others, entry = to_others(count, rng), shares(rng, count)
    if style is Style.IN_SERIES:
        moving = count / lengths.mean() * np.exp(rng.normal(0, 0.1, count))
        ending = np.append(np.full(count - 1, SLACK), 1 - SLACK)
        others[:-1] = SLACK * others[:-1] + (1 - SLACK) * np.eye(count, k=1)[:-1]
        entry = SLACK * entry + (1 - SLACK) * np.eye(count)[0]
    else:
        ending = rng.uniform(0.8, 0.98, count) if style is Style.SIDE_BY_SIDE else rng.uniform(0.1, 0.9, count)
        moving = spread_rates(lengths, count, rng)[0] / ending
    moving = np.minimum(moving, 0.95)
    return np.diag(1 - moving) + others * (moving * (1 - ending))[:, None], moving * ending, entry


def discrete(records: Sequence[Any], sample: Sequence[Any], phases: Any = None) -> Drawer:
    """Chains whose phases lie in series, side by side or anyhow."""
    if not isinstance(records[0], Dwells | Series):
        raise InputError(f"A discrete chain cannot use {records[0]!r}. Give an array of levels, or Dwells in steps.")
    as_runs = isinstance(records[0], Dwells)
    labels = symbols_of([Series(record.levels) for record in records] if as_runs else records)
    if len(labels) < 2:
        raise InputError(f"The only level in the data is {labels}. Give a series that visits at least two.")
    checks.state_count(len(labels), "A level for each different label")
    sizes = phase_counts(phases, len(labels))
    seen = np.concatenate([record.levels if as_runs else record.values.ravel() for record in sample])
    seen = seen[~missing(seen)]
    levels = np.searchsorted(labels, seen) if len(seen) else np.zeros(1, np.int64)
    if as_runs:
        runs = Runs(levels, np.maximum(np.concatenate([record.durations for record in sample]), 1.0), len(labels))
    else:
        runs = Runs.of_steps(levels, len(labels))

    def draw(number: int, rng: np.random.Generator) -> DiscreteChain:
        return DiscreteChain(runs.transitions(number, sizes, rng), sizes, labels=labels)

    return draw
