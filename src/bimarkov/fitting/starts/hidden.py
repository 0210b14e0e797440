"""Starts for hidden chains.

A plain HMM starts from a rough division of the samples into levels. A chain with phases starts from a pilot, a
fit with as many levels, whose decoded dwells say how each level's phases might be arranged.
"""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.checks import span
from bimarkov.data.records import Record
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.fitting.climb import Climb
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.search import Search, Settings
from bimarkov.fitting.starts.channels import as_points, blank_channel, known_samples, pooled_law, require_variety
from bimarkov.fitting.starts.clusters import Clue, divide
from bimarkov.fitting.starts.discrete import Runs
from bimarkov.fitting.starts.drawing import Drawer, in_turn, phase_counts, shares, start_count, successions
from bimarkov.models import checks
from bimarkov.models.channels import Categorical, Channel
from bimarkov.models.continuous_chain import ContinuousChain
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.matrices import with_diagonal
from bimarkov.models.series_encoding import end_to_end

MOST_SURVEYED = 8192
Chainer = Callable[[Floats, Any, Channel], HiddenChain]  # from the probabilities of a step, block sizes and laws
PILOT = Settings(accelerate=True, max_iter=200, tol=1e-6, initial="stationary")


def _plain_drawer(blank: Channel, samples: Floats, count: int, chained: Chainer) -> Drawer:
    pooled = pooled_law(blank, samples).take(np.zeros(count, np.int64))

    def draw(number: int, rng: np.random.Generator) -> HiddenChain:
        some = _some(samples, rng) if number else samples[: 8 * MOST_SURVEYED]
        levels, clue = divide(number, as_points(blank, some, rng), count, rng), in_turn(Clue, number)
        blur = 0.2 if isinstance(blank, Categorical) else 1e-9 if clue is Clue.CLUSTERS else 10 ** rng.uniform(-4, -1.3)
        weights = (levels[:, None] == np.arange(count)) + blur / count + 1e-3 / len(some)
        steps = successions(levels, count, 0.5)
        wanted = shares(rng, count, count) if clue is Clue.RESTLESS_CLUSTERS else np.eye(count)
        pull = rng.uniform(0, 0.8) if number else 0.0
        P = (1 - pull) * steps / steps.sum(axis=1, keepdims=True) + pull * wanted
        return chained(P, None, pooled.reestimate(some, weights))

    return draw


def _some(samples: Floats, rng: np.random.Generator) -> Floats:
    """Runs of samples from all over."""
    if len(samples) <= MOST_SURVEYED:
        return samples
    begins = np.sort(rng.integers(len(samples) - 64, size=MOST_SURVEYED // 64))
    return samples[(begins[:, None] + np.arange(64)).ravel()]


def _best_plain(plain: Drawer, sample: Sequence[Record], count: int, rng: np.random.Generator) -> Any:
    search = Search(sample, PILOT, Progress(False), may_agree=True)
    search.run([plain(*each) for each in enumerate(rng.spawn(start_count(count)))], sample)
    return cast(Climb, search.best()).point.model.ordered()


def _usual_gap(records: Sequence[Series]) -> float:
    gaps = np.concatenate([np.zeros(1) if record.gaps is None else record.gaps for record in records])
    if not gaps.any():
        raise InputError("No time passes between any two samples, so no rate can be estimated. Correct the times.")
    return float(np.median(gaps[gaps > 0]))


def hidden(
    records: Sequence[Any],
    sample: Sequence[Any],
    levels: Any = None,
    phases: Any = None,
    channel: Any = "gaussian",
    covariance: Any = None,
    lags: Any = None,
    dt: Any = None,
    *,
    pilot: Any = None,
) -> Drawer:
    """Hidden chains with one law for each level. With `dt` the chain runs in continuous time."""
    if not isinstance(records[0], Series):
        raise InputError(f"A hidden chain cannot use {records[0]!r}. Give an array with an entry for each sample.")
    if levels is None and not np.ndim(phases):
        raise InputError("levels is missing. Say how many levels the model should have, such as 2.")
    count = checks.whole_number(len(phases) if levels is None else levels, "levels", 1, checks.MOST_STATES)
    sizes, dt = phase_counts(1 if phases is None else phases, count), None if dt is None else span(dt, "dt")
    if dt == 0:
        raise InputError("dt is 0. Give the time between samples, or leave it out for a chain in discrete time.")
    blank = blank_channel(records, channel, covariance, lags).sampled_every(dt)
    span_of_step = dt if records[0].gaps is None else _usual_gap(sample)
    if sample is not records:
        blank.samples(*end_to_end(records))  # so that a bad sample is reported at its own index
    samples = known_samples(blank, sample)
    require_variety(records, blank, count)
    samples = samples if len(samples) > count else known_samples(blank, records)
    if not len(samples):
        raise InputError("No sample can be used: each is missing or lacks its lags. Give a longer series.")

    def chained(P: Floats, phases: Any, laws: Channel) -> HiddenChain:
        if span_of_step is None:
            return HiddenChain(DiscreteChain(P, phases), laws)
        return HiddenChain(ContinuousChain(with_diagonal(P) / span_of_step, phases), laws, dt)

    plain, runs = _plain_drawer(blank, samples, count, chained), None

    def phased(number: int, rng: np.random.Generator) -> HiddenChain:
        nonlocal pilot, runs
        if runs is None:
            # An initial law might forbid the sample with which an excerpt opens.
            if pilot is None or len(pilot.phases) != count or pilot.initial is not None:
                pilot = _best_plain(plain, sample, count, rng)
            runs = Runs.of_steps(np.concatenate([*pilot.decode(list(sample))]), count)
        return chained(runs.transitions(number, sizes, rng), sizes, pilot.channel)

    return plain if max(sizes) == 1 else phased
