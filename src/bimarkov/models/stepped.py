"""What the discrete-time families share: a chain that takes one step for each sample of a series."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from bimarkov.arrays import Floats, Integers, Seed
from bimarkov.data.records import Record, as_records
from bimarkov.data.series import Series
from bimarkov.engine.job import DECODE, LIKELIHOOD
from bimarkov.engine.simulation import simulate_steps
from bimarkov.errors import InputError
from bimarkov.models import checks, paths
from bimarkov.models.base import MOST_SIMULATED, Model, law_in_time
from bimarkov.models.channels.base import Channel, Forecast
from bimarkov.models.encoding import Findings, Start, wrong_data
from bimarkov.models.levels import Label, level_of_states
from bimarkov.models.series_encoding import SeriesEncoding, whole_steps


class SteppedModel(Model):
    """A chain in discrete time, whose states are ordered level by level."""

    phases: tuple[int, ...]
    """The number of phases in each level."""
    labels: tuple[Label, ...]
    """What each level is called."""
    channel: Channel
    """The law of a sample in each level, or in each state."""
    is_timed = False
    """Whether the samples come with their own times instead, so that there is no `P`."""

    @property
    @abstractmethod
    def P(self) -> Floats:
        """The probability of going from each state to each in one step."""

    @abstractmethod
    def start_in_time(self) -> Start:
        """The stationary law as a start."""

    @abstractmethod
    def chain_findings(self, pull: Floats, last_states: Floats) -> Findings:
        """Evidence on the chain's parameters, given that each step is expected to have been taken `P * pull` times.

        `last_states` has the expected number of samples in each state that no step followed.
        """

    @abstractmethod
    def decoded(self, states: Integers) -> Any:
        """What `decode` calls these states."""

    @property
    def laws(self) -> Integers:
        """Which of the channel's laws each state has."""
        count = len(self.channel)
        return level_of_states(self.phases if count == len(self.phases) else (1,) * count)

    def encode_series(self, records: Sequence[Record]) -> SeriesEncoding:
        """The records as samples that the channel emits."""
        return SeriesEncoding(self, self._series(records))

    def _series(self, records: Sequence[Any]) -> Sequence[Series]:
        if not isinstance(records[0], Series):
            raise wrong_data(self, records, "an array with one entry for each sample")
        if self.is_timed and any(record.gaps is None for record in records):
            raise InputError(
                "The chain runs in continuous time, but the time between samples is unknown. Give the model a dt, "
                "or the samples their times, as in Series(values, times)."
            )
        if not self.is_timed and any(record.gaps is not None for record in records):
            raise InputError(
                "The samples have times, but the model takes equal steps. Leave out the times, or use a HiddenChain "
                "over a continuous chain, without dt."
            )
        return records

    def viterbi(self, data: Any, states: bool = False) -> Any:
        """The likeliest whole path of states, given in the terms of `decode` unless `states` is true."""
        records, several = as_records(data)
        encoding = self.encode_series(records)
        path = paths.likeliest(self, encoding)
        results = encoding.split(path if states else self.decoded(path), DECODE)
        return results if several else results[0]

    def sample_paths(self, data: Any, n: int = 1, rng: Seed = None, states: bool = False) -> Any:
        """Draw n paths given the data, a row each, in the terms of `decode` unless `states` is true."""
        records, several = as_records(data)
        encoding = self.encode_series(records)
        n = checks.whole_number(n, "n", 1, MOST_SIMULATED // len(encoding.track.values))
        drawn = paths.draw(self, encoding, n, checks.generator(rng))
        results = np.split(drawn if states else self.decoded(drawn), encoding.track.edges[1:-1], axis=1)
        return results if several else results[0]

    def forecast(self, data: Any, horizon: int = 1) -> Any:
        """The law of the sample that comes `horizon` steps after the record's last, as a `Forecast`."""
        records, several = as_records(data)
        encoding, steps = self.encode_series(records), whole_steps(horizon, 1)
        results: list[Forecast] = [
            self.channel.forecast(state, self.P, self.laws, record.values, steps)
            for state, record in zip(encoding.run(self, LIKELIHOOD).finals, encoding.records, strict=True)
        ]
        return results if several else results[0]

    def _simulate_states(self, n: int, rng: np.random.Generator) -> Integers:
        law = law_in_time(self)
        return simulate_steps(self.P, int(rng.choice(len(law), p=law)), n, rng)
