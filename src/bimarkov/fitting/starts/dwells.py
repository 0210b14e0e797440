"""Starts for continuous chains, MMMPs and phase-type laws."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.checks import chunks
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record
from bimarkov.errors import InputError
from bimarkov.fitting.starts.drawing import (
    Drawer,
    Style,
    dwell_block,
    in_turn,
    level_styles,
    phase_count,
    phase_counts,
    require_time,
    shares,
    spread_rates,
    successions,
    to_others,
)
from bimarkov.models import checks
from bimarkov.models.continuous_chain import MMMP, ContinuousChain
from bimarkov.models.levels import Label
from bimarkov.models.matrices import hollow, with_diagonal
from bimarkov.models.phase_type import PhaseType, samples_of


class _Survey(NamedTuple):
    """What dwell records show of each level."""

    labels: list[Label]
    durations: list[Floats]
    onward: Floats  # the share of each level's dwells that each other level follows, and never zero


def _survey(records: Sequence[Any], sample: Sequence[Any]) -> _Survey:
    """The levels of the records, and their dwells in the sample."""
    if not isinstance(records[0], Dwells):
        raise InputError(f"A chain with observed levels cannot use {records[0]!r}. Give Dwells(levels, durations).")
    labels = np.unique(np.concatenate([np.unique(chunk) for record in records for _, chunk in chunks(record.levels)]))
    if len(labels) < 2:
        raise InputError(f"Every dwell is in level {labels[0].item()!r}. Give two levels, or fit a phase-type law.")
    checks.state_count(len(labels), "A level for each different label")
    levels = np.searchsorted(labels, np.concatenate([record.levels for record in sample]))
    durations = require_time(np.concatenate([record.durations for record in sample]), "the dwells")
    counts = hollow(successions(levels, len(labels), 0.1))
    own = [durations[levels == level] for level in range(len(labels))]
    onward = counts / counts.sum(axis=1, keepdims=True)
    return _Survey(labels.tolist(), [each if each.any() else durations for each in own], onward)


def continuous(records: Sequence[Record], sample: Sequence[Record], phases: Any = None) -> Drawer:
    """Chains with a block drawn from each level's dwells."""
    labels, durations, onward = _survey(records, sample)
    sizes = phase_counts(phases, len(labels))

    def draw(number: int, rng: np.random.Generator) -> ContinuousChain:
        styles = level_styles(list(Style), number, len(sizes), rng)
        blocks = [dwell_block(*level, rng) for level in zip(styles, durations, sizes, strict=True)]
        G = [
            [
                silent
                if a == b
                else (exits * onward[a, b])[:, None] * (0.8 * entry + 0.2 * shares(rng, len(exits), len(entry)))
                for b, (_, _, entry) in enumerate(blocks)
            ]
            for a, (silent, exits, _) in enumerate(blocks)
        ]
        return ContinuousChain(with_diagonal(np.block(G)), sizes, labels=labels)

    return draw


def mmmp(records: Sequence[Record], sample: Sequence[Record], phases: Any = None) -> Drawer:
    """MMMPs whose phases outlast a few dwells, and pair the levels' quick and slow rates at random."""
    labels, durations, onward = _survey(records, sample)
    count = phase_counts(phase_count(phases), len(labels))[0]
    pace = 1 / np.mean([each.mean() for each in durations])

    def draw(number: int, rng: np.random.Generator) -> MMMP:
        rates = np.array([spread_rates(each, count, rng)[0] for each in durations])
        rates = rng.permuted(rates, axis=1) if number % 2 else rates
        leanings = onward * np.exp(rng.normal(0, 0.5, (count, *onward.shape)))
        generators = rates.T[:, :, None] * leanings / leanings.sum(axis=2, keepdims=True)
        switches = to_others(count, rng) * pace * 10 ** rng.uniform(-2, -0.5)
        return MMMP(with_diagonal(switches), [with_diagonal(each) for each in generators], labels=labels)

    return draw


def phase_type(_: Sequence[Record], sample: Sequence[Record], phases: Any = None) -> Drawer:
    """Laws with phases side by side, in series and in between."""
    count = phase_count(phases)
    durations = require_time(np.concatenate([samples_of(record)[0] for record in sample]), "the samples")

    def draw(number: int, rng: np.random.Generator) -> PhaseType:
        silent, exits, entry = dwell_block(in_turn(Style, number), durations, count, rng)
        return PhaseType.from_rates(entry, silent, exits)

    return draw
