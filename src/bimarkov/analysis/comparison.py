"""A model beside some records: the numbers behind each plot.

A model's side is exact, and for the long run, wherever its family has a formula. For the samples of a series, and for
what was decoded from them, it is the same statistic of records simulated with the same lengths and holes.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from bimarkov.analysis import histograms, memory
from bimarkov.analysis.goodness import autocorrelation
from bimarkov.analysis.histograms import Histogram
from bimarkov.analysis.memory import Curves
from bimarkov.analysis.observations import Observations
from bimarkov.analysis.residuals import Residuals, own_stream, residuals
from bimarkov.analysis.words import require_model
from bimarkov.arrays import Floats, Integers, Seed
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import as_records
from bimarkov.data.series import blanked, missing
from bimarkov.data.ticks import clock
from bimarkov.errors import InputError
from bimarkov.models.channels import Categorical, Poisson
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.levels import Label
from bimarkov.models.phase_type import PhaseType
from bimarkov.models.stepped import SteppedModel

LEAST_SIMULATED, MOST_COPIES = 2**16, 200
LONGEST_LAG, MOST_STAYS_SUMMED = 1000, 100
FEWEST_WINDOWS = 20  # of the widest width in a record's length


class Comparison:
    """Each method raises InputError where its statistic has no meaning for this model or these records."""

    def __init__(self, model: Any, data: Any, rng: Seed = 0) -> None:
        self.model, self.rng = model, rng
        self.records: list[Any] = as_records(data)[0]
        require_model(model)
        model.encode(self.records)  # which refuses data of the wrong kind
        self.own = Observations(model, self.records)
        self.has_durations = self.own.has_durations
        self.has_events = isinstance(self.records[0], Arrivals | Counts) and not isinstance(model, PhaseType)

    @cached_property
    def residuals(self) -> Residuals:
        return residuals(self.model, self.records, self.rng)

    @cached_property
    def _simulated(self) -> Observations:
        rng, result = own_stream(self.rng), []
        copies = min(math.ceil(LEAST_SIMULATED / sum(map(len, self.records))), MOST_COPIES // len(self.records))
        for record in self.records * max(copies, 1):
            if isinstance(record, Counts):
                result.append(self.model.simulate(len(record), rng, width=record.width))
                continue
            if record.gaps is None:
                values = self.model.simulate(len(record), rng)
            else:
                values = self.model.simulate(len(record), rng, times=np.cumsum(record.gaps)).values
            result.append(record.with_values(blanked(values, missing(record.values).ravel())))
        return Observations(self.model, result)

    def busiest_levels(self, fewest: int = 1) -> list[Label]:
        """The levels that have at least so many whole stays, those with the most first."""
        counts = np.bincount(np.concatenate([each.levels for each in self.own.stays]).clip(min=-1) + 1)[1:]
        return [self.model.labels[level] for level in np.argsort(-counts, kind="stable") if counts[level] >= fewest]

    def level_or_busiest(self, level: Any) -> Label:
        return next(iter(self.busiest_levels()), self.model.labels[0]) if level is None else level

    @cached_property
    def _recorders(self) -> set[tuple[float, float | None]]:
        """The dead times and critical times of dwell records, or nothing if all are ideal."""
        found = {(each.dead_time, each.critical_time) for each in self.records if isinstance(each, Dwells)}
        return found if any(map(any, found)) else set()

    def _apparent_dwells(self, level: Any, durations: Floats) -> Histogram:
        """Within groups, the shut times are those below the critical time."""
        dead_times, limits = {each[0] for each in self._recorders}, {each[1] or math.inf for each in self._recorders}
        if len(dead_times) > 1:
            raise InputError("The records differ in their dead times. Plot those of one dead time at a time.")
        dead_time, limit = self.records[0].dead_time, min(limits) if level == self.model.labels[0] else math.inf
        law = self.model.apparent_dwell(level, dead_time)
        found = histograms.of_durations(durations[durations <= limit], law, 0.0, (dead_time, limit))
        return found._replace(model=found.model / law.cdf(limit))

    def dwells(self, level: Any) -> Histogram:
        """Of the gaps, or the stays in a level. Decoding misses short stays, and holes cut long ones."""
        durations = np.concatenate(self.own.durations(level))
        if not durations.any():
            raise InputError("The records show no whole gap or dwell of positive length there. Plot their values.")
        broken = not self.has_durations and (len(self.records) > 1 or self.own.levels[0].min() < 0)
        if isinstance(self.model, HiddenChain) or broken:
            return histograms.of_durations(durations, np.concatenate(self._simulated.durations(level)), 1)
        if self._recorders:
            return self._apparent_dwells(level, durations)
        law = self.model if isinstance(self.model, PhaseType) else self.model.dwell(level)
        return histograms.of_durations(
            durations, law, 1.0 if isinstance(self.model, SteppedModel) else self._tick or None
        )

    @cached_property
    def _tick(self) -> float:
        return clock(self.records) if self.has_events and self.has_durations else 0.0

    def histogram(self) -> Histogram:
        """Of the samples or counts."""
        if self.has_durations or np.isnan(np.concatenate(self.own.values)).all():
            raise InputError("The records have no samples or counts. Plot their dwells.")
        return histograms.of_values(self.own.values, self._simulated.values)

    @cached_property
    def common_symbol(self) -> int | None:
        """For a series of symbols, the position of the commonest. Its presence stands in for a value."""
        if self.has_durations or not isinstance(getattr(self.model, "channel", None), Categorical):
            return None
        positions = np.concatenate(self.own.values)
        return int(np.bincount(positions[positions >= 0].astype(np.int64), minlength=1).argmax())

    def _signals(self, observations: Observations, level: Any) -> list[Floats]:
        """The numbers whose memory is measured."""
        signals = observations.durations(level) if self.has_durations else observations.values
        if self.common_symbol is None:
            return signals
        return [np.where(np.isnan(each), np.nan, each == self.common_symbol) for each in signals]

    def _own_signals(self, level: Any) -> tuple[list[Floats], float]:
        """Those of the records, and the length of the record that a typical one lies in."""
        if self._recorders:
            raise InputError("The model's correlations are for dwells of which none is missed. Plot the residuals.")
        signals = self._signals(self.own, level)
        together, lengths = np.concatenate(signals), np.array([len(each) for each in signals])
        if lengths.max() < 4 or not np.fmax.reduce(together) > np.fmin.reduce(together):
            raise InputError("The records are too short, or too constant, to show any memory. Give longer ones.")
        return signals, float(lengths @ lengths / lengths.sum())

    def _width(self) -> float:
        if len(widths := {record.width for record in self.records}) > 1:
            raise InputError("The records have intervals of different widths. Plot those of one width at a time.")
        return float(widths.pop())

    def autocorrelation(self, level: Any) -> Curves:
        """Of the gaps, the stays in a level, the counts or the samples."""
        signals, length = self._own_signals(level)
        lags = memory.whole_steps_to(min(length / 5, LONGEST_LAG, sum(map(len, signals)) / len(signals)))
        if self.has_durations:
            expected = memory.stay_correlations(self.model, level, lags)
        elif self.has_events:
            expected = memory.count_correlations(self.model, self._width(), lags)
        else:
            expected = autocorrelation(self._signals(self._simulated, level), lags)
        return memory.correlation_curves(lags, autocorrelation(signals, lags), expected, sum(map(len, signals)))

    @property
    def has_counts(self) -> bool:
        return self.has_events or isinstance(getattr(self.model, "channel", None), Poisson)

    def dispersion(self, level: Any) -> Curves:
        """The variance of a sum, over its mean for counts, or else over its variance if the terms were independent."""
        signals, length = self._own_signals(level)
        widest, count = max(length / FEWEST_WINDOWS, min(length / 4, 10)), sum(map(len, signals))
        if self.has_events and self.has_durations:
            duration = sum(record.duration for record in self.records)
            widths = duration / count * np.geomspace(0.1, widest, memory.POINTS)
            widths = np.unique(np.ceil(widths / self._tick)) * self._tick if self._tick else widths
            found = memory.dispersion_of_events(self.records, widths)
            return memory.variance_curves(widths, found, self._count_dispersion(widths), duration)
        sizes = memory.whole_steps_to(min(widest, MOST_STAYS_SUMMED) if self.has_durations else widest)
        unit = self._width() if self.has_events else 1.0
        if self.has_events:
            expected = self._count_dispersion(np.multiply(unit, sizes))
        elif self.has_durations:
            correlations = memory.stay_correlations(self.model, level, np.arange(1, sizes[-1]))
            expected = 1 + 2 * np.append(0.0, np.cumsum(np.cumsum(correlations)))[sizes - 1] / sizes
        else:
            expected = self._dispersion_of(self._signals(self._simulated, level), sizes)
        return memory.variance_curves(unit * sizes, self._dispersion_of(signals, sizes), expected, unit * count)

    def _count_dispersion(self, widths: Floats) -> Floats:
        return memory.count_variance(self.model, widths) / (self.model.stationary @ self.model.event_rates * widths)

    def _dispersion_of(self, signals: list[Floats], sizes: Integers) -> Floats:
        variances = memory.variance_of_sums(signals, sizes)
        with np.errstate(invalid="ignore", divide="ignore"):
            return variances / (np.nanmean(np.concatenate(signals)) if self.has_counts else variances[0])
