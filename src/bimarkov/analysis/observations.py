"""Records of any kind as plain arrays: a value and a level for each observation, and the stays in those levels."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Floats, Integers, edges_of
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.data.dwells import Dwells
from bimarkov.data.series import Series
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.levels import level_index, level_indices
from bimarkov.models.phase_type import PhaseType, samples_of
from bimarkov.models.stepped import SteppedModel


class Stays(NamedTuple):
    """The stays of a record that were seen from beginning to end."""

    levels: Integers
    lengths: Floats


class Observations:
    """Some records as a model sees them. Each list has an entry for each record."""

    def __init__(self, model: Any, records: list[Any]) -> None:
        self.model, self.records = model, records
        self.has_durations = isinstance(records[0], Arrivals | Dwells) or isinstance(model, PhaseType)
        """Whether an observation is a gap or a stay, and not a sample or a count."""

    @cached_property
    def values(self) -> list[Floats]:
        """Each observation's length, count, first component or symbol's position."""
        if isinstance(self.model, PhaseType):
            return [samples[: len(samples) - censored] for samples, censored in map(samples_of, self.records)]
        if not isinstance(self.records[0], Series):
            field = {Arrivals: "gaps", Counts: "counts"}.get(type(self.records[0]), "durations")
            return [getattr(record, field) for record in self.records]
        samples = (self.model.channel.samples(each.values, np.array([0, len(each)])) for each in self.records)
        return [each.reshape(len(each), -1)[:, 0] for each in samples]

    @cached_property
    def levels(self) -> list[Integers]:
        """The position of each observation's level, decoded if it is hidden, and -1 if it is missing."""
        if isinstance(self.model, HiddenChain):
            labels = list(map(np.asarray, self.model.decode(self.records)))
        elif isinstance(self.model, SteppedModel) and not self.has_durations:
            return [np.nan_to_num(each, nan=-1).astype(np.int64) for each in self.values]
        elif isinstance(self.records[0], Dwells):
            labels = [record.levels for record in self.records]
        else:
            return [np.zeros(len(each), np.int64) for each in self.values]
        return [level_indices(self.model.labels, each, np.array([0]), "dwell").astype(np.int64) for each in labels]

    @cached_property
    def states(self) -> list[Integers]:
        """Each observation's likeliest state, or level if that is hidden, and -1 if the level is missing."""
        if isinstance(self.model, HiddenChain):
            return self.levels
        firsts = edges_of(self.model.phases)
        return [
            np.where(levels < 0, -1, firsts[levels] + np.asarray(phases)[: len(levels)])
            for levels, phases in zip(self.levels, self.model.decode(self.records), strict=True)
        ]

    @cached_property
    def stays(self) -> list[Stays]:
        """A gap is a stay in the only level."""
        if not self.has_durations:
            return list(map(_whole_runs, self.levels))
        result = []
        for record, levels, lengths in zip(self.records, self.levels, self.values, strict=True):
            end = len(levels) - getattr(record, "censored", False)
            result.append(Stays(levels[:end], lengths[:end]))
        return result

    def durations(self, level: Any) -> list[Floats]:
        """The lengths of the stays in one level."""
        index = level_index(self.model.labels, level)
        return [each.lengths[each.levels == index] for each in self.stays]


def _whole_runs(levels: Integers) -> Stays:
    """The runs of one level that touch neither an end of the record nor a missing sample."""
    lasts = np.flatnonzero(np.diff(levels))
    whole = (levels[lasts[:-1]] >= 0) & (levels[lasts[1:] + 1] >= 0)
    return Stays(levels[lasts[1:]][whole], 1.0 * np.diff(lasts)[whole])
