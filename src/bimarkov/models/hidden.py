"""The hidden bivariate chain of the 2015 paper, of which the hidden Markov model is a special case."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from bimarkov.arrays import Floats, Integers, Seed
from bimarkov.data.checks import span
from bimarkov.data.records import Record, as_records
from bimarkov.data.series import Series
from bimarkov.engine.exponential import Exponential
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.base import MOST_SIMULATED, law_in_time
from bimarkov.models.channels.base import Channel
from bimarkov.models.continuous import findings_of
from bimarkov.models.continuous_chain import ContinuousChain, LevelModel
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.domains import Domain, Evidence
from bimarkov.models.encoding import Arrays, Encoding, Findings, Start
from bimarkov.models.levels import level_of_states
from bimarkov.models.matrices import for_rates, hollow, reordered
from bimarkov.models.series_encoding import SeriesEncoding
from bimarkov.models.stepped import SteppedModel
from bimarkov.models.timed_encoding import TimedEncoding, states_at
from bimarkov.words import counted


class HiddenChain(SteppedModel):
    """A chain that is seen only through a channel, which has a law for each level or for each state.

    The chain is a `DiscreteChain`, or a `ContinuousChain` or `MMMP` that is sampled every `dt`. Without `dt`, a
    continuous chain takes a `Series` with times. `step="euler"` puts `I + G dt` in place of `exp(G dt)`, as in (9.25).

    >>> from bimarkov import Gaussian
    >>> model = HiddenChain(DiscreteChain([[0.9, 0.1], [0.2, 0.8]]), Gaussian(means=[0, 5], variances=1))
    >>> model.decode([0.3, -0.8, 5.2, 4.6]).tolist()
    [0, 0, 1, 1]
    """

    family = "hidden"
    dt: float | None
    step: str
    chain: DiscreteChain | LevelModel
    """The hidden chain."""

    def __init__(
        self, chain: DiscreteChain | LevelModel, channel: Channel, dt: Any = None, step: str = "exact"
    ) -> None:
        if not isinstance(chain, DiscreteChain | LevelModel):
            raise InputError(f"chain is a {type(chain).__name__}. Give a DiscreteChain, ContinuousChain or MMMP.")
        if not isinstance(channel, Channel):
            raise InputError(f"channel is a {type(channel).__name__}. Give a Channel, such as Gaussian or Poisson.")
        if len(channel) not in (len(chain.phases), sum(chain.phases)):
            raise InputError(
                f"The channel has {counted(len(channel), 'law')}, but the chain has "
                f"{counted(len(chain.phases), 'level')} and {counted(sum(chain.phases), 'state')}. "
                "Give one law for each level, or one for each state."
            )
        for name in channel.free.keys() & {"initial", *chain.free}:
            raise InputError(f"The channel and the chain both have a parameter {name!r}. Rename the channel's.")
        dt = None if dt is None else span(dt, "dt")
        if isinstance(chain, DiscreteChain) and dt is not None:
            raise InputError(f"dt is {dt:g}, but a DiscreteChain takes one step for each sample. Leave dt out.")
        if dt == 0:
            raise InputError("dt is 0, but the chain runs in continuous time. Give the time between samples.")
        if checks.choice(step, "step", ("exact", "euler")) == "euler":
            if dt is None or not isinstance(chain, ContinuousChain):
                raise InputError("Euler's step needs a ContinuousChain and dt. Give them, or leave step out.")
            _euler_step(chain.G, dt)
        parts = {"chain": chain, "channel": channel.sampled_every(dt), "dt": dt, "step": step}
        self._set(chain.free | channel.free, **parts, phases=chain.phases, labels=chain.labels)

    @classmethod
    def from_hmmlearn(cls, model: Any) -> HiddenChain:
        """The same model as a fitted GaussianHMM, PoissonHMM or CategoricalHMM of hmmlearn."""
        from bimarkov.models.hmmlearn import chain_and_channel

        return cls(*chain_and_channel(model))

    def to_hmmlearn(self, **options: Any) -> Any:
        """The same model in hmmlearn, with this model's states. `options` go to its constructor."""
        from bimarkov.models.hmmlearn import estimator

        law = law_in_time(self)
        return estimator(law, self.P, self.channel.take(self.laws), options)

    def with_free(self, free: Mapping[str, Floats]) -> Self:
        for_chain = dict(free)
        channel = self.channel.with_free({name: for_chain.pop(name) for name in self.channel.free})
        return self.unchecked(free, **self.structure | {"chain": self.chain.with_free(for_chain), "channel": channel})

    @cached_property
    def _exponential(self) -> Exponential:
        return Exponential(self.chain.links, self.dt or 0.0)

    @property
    def is_timed(self) -> bool:  # type: ignore[override]
        return self.dt is None and self.chain.family != DiscreteChain.family

    @property
    def P(self) -> Floats:
        if isinstance(self.chain, DiscreteChain):
            return self.chain.H
        if self.dt is None:
            raise InputError("This needs samples at equal steps, but the model has no dt. Give it one.")
        return _euler_step(self.chain.G, self.dt) if self.step == "euler" else self._exponential.matrix

    @property
    def links(self) -> Floats:
        return self.chain.links

    def dwell(self, level: Any) -> Any:
        """The long-run law of a stay in a level: in steps, or in time if the chain is continuous."""
        return self.chain.dwell(level)

    def arguments(self) -> dict[str, Any]:
        return {"chain": self.chain, "channel": self.channel, "dt": self.dt} | (
            {} if self.step == "exact" else {"step": self.step}
        )

    def domains(self) -> dict[str, Domain]:
        return self.chain.domains() | self.channel.domains()

    def ordered(self) -> Self:
        """The same process with its levels in ascending order of the channel's mean, if the chain is not an MMMP.

        The labels stay in place.
        """
        chain, levels = self.chain, level_of_states(self.phases)
        if not isinstance(chain, DiscreteChain | ContinuousChain):
            return self
        ranks = self.channel.ranks()[self.laws]
        by_level = np.argsort(np.bincount(levels, ranks) / self.phases, kind="stable")
        leaving = (chain.links * (levels[:, None] != levels)).sum(axis=1)
        order = np.lexsort((leaving, ranks, np.argsort(by_level)[levels]))
        free = reordered(chain.free, order, {"H": (0, 1), "G": (0, 1)})
        chain = chain.unchecked(free, phases=tuple(self.phases[level] for level in by_level), labels=self.labels)
        laws = by_level if len(self.channel) == len(self.phases) else order
        return type(self)(chain, self.channel.take(laws), self.dt, self.step)

    def encode(self, records: Sequence[Record]) -> Encoding[Any]:
        return self.encode_series(records)

    def encode_series(self, records: Sequence[Record]) -> SeriesEncoding:
        return (TimedEncoding if self.is_timed else SeriesEncoding)(self, self._series(records))

    def forecast(self, data: Any, horizon: Any = 1) -> Any:
        """The law of a later sample, as a `Forecast`. For samples with times, `horizon` is the time until the next."""
        if not self.is_timed:
            return super().forecast(data, horizon)
        (records, several), still = as_records(data), np.eye(sum(self.phases))
        results = [
            self.channel.forecast(state, still, self.laws, record.values, 1)
            for state, record in zip(
                self.predict(records, span(horizon, "horizon")), self._series(records), strict=True
            )
        ]
        return results if several else results[0]

    def start_in_time(self) -> Start:
        return self.chain.start_in_time()

    def chain_findings(self, pull: Floats, last_states: Floats) -> Findings:
        chain = self.chain
        if isinstance(chain, DiscreteChain):
            return chain.chain_findings(pull, last_states)
        if self.step == "exact":
            return self.rate_findings(self._exponential.pull_back(pull))
        gradient = pull * cast(float, self.dt)
        occupation, slope = np.vecdot(self.P, gradient), for_rates(gradient)
        # With this exposure the chance of staying takes EM's step, and the rates' shares go part of the way.
        exposure = hollow(np.ones(pull.shape)) * (occupation / np.maximum(self.P.diagonal(), 1e-9))[:, None]
        evidence = {"G": Evidence.of_rates(self.free["G"], slope + exposure, exposure)}
        return Findings(evidence, self.rate_findings(gradient, occupation).statistics)

    def rate_findings(self, gradient: Floats, occupation: Floats | None = None) -> Findings:
        """From the gradient for every entry of a continuous chain's generator, whose diagonal is the occupation."""
        return findings_of(cast(LevelModel, self.chain), np.array([gradient, gradient]), occupation)

    def decoded(self, states: Integers) -> Any:
        plain = self.labels == tuple(range(sum(self.phases)))
        return states if plain else np.array(self.labels)[level_of_states(self.phases)][states]

    def _by_constructor_name(self, gradient: Arrays) -> Arrays:
        return self.channel.by_constructor_name(gradient)

    def simulate(self, n: int, rng: Seed = None, states: bool = False, times: Any = None) -> Any:
        """A record of n samples, which a continuous chain without `dt` takes at the n `times`."""
        if times is None and not self.is_timed:
            return super().simulate(n, rng, states)
        [blank] = self._series([Series(np.zeros(checks.whole_number(n, "n", 1, MOST_SIMULATED)), times)])
        generator = checks.generator(rng)
        path = states_at(cast(LevelModel, self.chain), np.cumsum(np.asarray(blank.gaps)), generator)
        series = blank.with_values(self.channel.sample(self.laws[path], generator))
        return (series, path) if states else series

    def _simulate(self, n: int, rng: np.random.Generator, states: bool) -> tuple[Any, Any]:
        path = self._simulate_states(n, rng)
        return self.channel.sample(self.laws[path], rng), path


def _euler_step(G: Floats, dt: float) -> Floats:
    fastest = -G.diagonal().min()
    if fastest * dt > 1:
        raise InputError(
            f"dt is {dt:g}, too large for Euler's step: a state is left at the rate {fastest:g}, so dt may be at most "
            f"{1 / fastest:g}. Use a smaller dt, or leave step out for the exact one."
        )
    return np.eye(len(G)) + dt * G
