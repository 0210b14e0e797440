"""The likelihood-ratio test, with its law found by simulation.

The usual chi-squared law does not hold between sizes: the smaller model lies on the edge of the larger, where some
of the larger's parameters mean nothing.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Seed
from bimarkov.data.records import Record
from bimarkov.errors import InputError
from bimarkov.fitting.job import Job
from bimarkov.fitting.order.choice import grow
from bimarkov.fitting.result import Fit
from bimarkov.fitting.run import run
from bimarkov.fitting.uncertainty.bootstrap import finished, replicate
from bimarkov.words import counted

TIED = 1e-3  # statistics this close differ only by where their fits stopped


class RatioTest(NamedTuple):
    """Twice the gain in log-likelihood, the chance of so large a gain if the smaller model is true, and its draws."""

    statistic: float
    p_value: float
    simulated: Floats

    def __repr__(self) -> str:
        return (
            f"RatioTest(statistic={self.statistic:.6g}, p_value={self.p_value:.3g}, "
            f"{counted(len(self.simulated), 'replicate')})"
        )


def likelihood_ratio_test(
    smaller: Fit,
    larger: Fit,
    replicates: int = 199,
    *,
    rng: Seed = 0,
    executor: Any = None,
    progress: bool | None = None,
) -> RatioTest:
    """Test whether the data need the larger of two fits: one with more states, or with fewer constraints.

    Records are simulated from the smaller fit, and both fits are done again on them, as they were on the data.
    `executor` may be one from `concurrent.futures`, and changes no result.
    """
    if not isinstance(smaller, Fit) or not isinstance(larger, Fit):
        raise InputError("The test compares two fits. Give what bimarkov.fit returned, and not the models.")
    if len(smaller.records) != len(larger.records) or not all(map(_is_same, smaller.records, larger.records)):
        raise InputError("The two fits are to different data. Fit both to the same records.")
    if smaller.parameter_count >= larger.parameter_count:
        raise InputError(
            f"The first fit has {counted(smaller.parameter_count, 'identifiable parameter')}, and the second has "
            f"{larger.parameter_count}. Give the one with fewer first."
        )
    both = partial(_statistic_of, replace(smaller.job, records=()), replace(larger.job, records=()))
    simulated = np.array(replicate(smaller, both, replicates, rng, executor, progress)[0])
    statistic = _statistic(smaller, larger)
    return RatioTest(statistic, float(1 + (simulated >= statistic - TIED).sum()) / (1 + len(simulated)), simulated)


def _is_same(first: Record, second: Record) -> bool:
    def arrays(record: Record) -> list[Any]:
        return [each for each in vars(record).values() if isinstance(each, np.ndarray)]

    pairs = zip(arrays(first), arrays(second), strict=False)
    return type(first) is type(second) and all(np.array_equal(a, b, a.dtype.kind == "f") for a, b in pairs)


def _statistic(smaller: Fit, larger: Fit) -> float:
    return max(2 * (larger.log_likelihood - smaller.log_likelihood), 0.0)


def _statistic_of(small: Job, large: Job, records: list[Record], rng: np.random.Generator) -> float:
    smaller, large = finished(run(replace(small, records=records), rng)), replace(large, records=records)
    return _statistic(smaller, finished(grow(large, smaller, rng) if _grows(small, large) else run(large, rng)))


def _grows(small: Job, large: Job) -> bool:
    """Whether the larger job differs only by more levels, or by more phases in each."""
    sizes = [[job.shape.get(name) for job in (small, large)] for name in ("levels", "phases")]
    alike = small.is_sorted and large.is_sorted and small.model == large.model
    if not alike or not all(isinstance(size, int | None) for pair in sizes for size in pair):
        return False
    changed = {name for name in small.shape | large.shape if small.shape.get(name) != large.shape.get(name)}
    return changed in ({"levels"}, {"phases"})
