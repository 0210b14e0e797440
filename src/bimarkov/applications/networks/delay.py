"""Delay with loss as a continuous chain over quantised delays, of which loss is the last."""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from bimarkov.applications.networks.probes import Probes, require_enough
from bimarkov.arrays import Floats, Seed
from bimarkov.data.checks import span, spans
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.fitting.fit import fit
from bimarkov.fitting.result import Fit
from bimarkov.models.channels import Categorical
from bimarkov.models.continuous_chain import ContinuousChain
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.matrices import with_diagonal
from bimarkov.words import counted

# Delays have long tails, so equal bands would put nearly every probe in the first.
QUANTILES, CONGESTED_QUANTILE = (0.25, 0.5, 0.75, 0.97), 0.9


@dataclass(frozen=True)
class DelayModel:
    """A continuous chain, in seconds, whose symbol is a probe's band.

    Attributes:
        edges: Band k has the delays over `edges[k - 1]` ms and up to `edges[k]`. The next has all longer ones, and
            the one after that is loss.
        above: The edge beyond which a delay means congestion, as loss does.
    """

    model: HiddenChain
    edges: Floats
    above: float
    fit: Fit | None = None

    @property
    def bands(self) -> Floats:
        """The chance of each band in each state."""
        channel: Any = self.model.channel
        return np.asarray(channel.probabilities[self.model.laws] @ np.eye(len(self.edges) + 2)[list(channel.symbols)])

    @property
    def congestion(self) -> Floats:
        """The chance in each state that a probe is lost, or takes longer than `above`."""
        return np.asarray(self.bands[:, np.searchsorted(self.edges, self.above) + 1 :].sum(axis=1))

    def ahead(self, probes: Probes, seconds: Any = 1.0) -> Floats:
        """The chance of each band for a probe sent so long after the last of these. Several times give a row each."""
        return np.asarray(self.model.predict(_quantised(probes, self.edges), seconds) @ self.bands)

    def congestion_ahead(self, probes: Probes, seconds: Any = 1.0) -> Any:
        """The chance that such a probe meets congestion."""
        return self.model.predict(_quantised(probes, self.edges), seconds) @ self.congestion


def _checked(probes: Probes) -> Probes:
    if not isinstance(probes, Probes):
        raise InputError(f"The probes are a {type(probes).__name__}. Give Probes(delays, times), or use read_probes.")
    return probes


def _quantised(probes: Probes, edges: Floats) -> Series:
    bands = np.searchsorted(edges, _checked(probes).delays)
    return Series(np.where(probes.lost, len(edges) + 1, bands), probes.times)


def fit_delay(
    probes: Probes,
    states: int | range | None = None,
    *,
    edges: Any = None,
    above: float | None = None,
    phases: int | None = None,
    rng: Seed = 0,
) -> DelayModel:
    """Fit to probes at any times.

    Args:
        states: How many hidden states of the path there are, each with its own law of bands. By default BIC chooses.
        edges: Of the bands, in ms. The default is at quantiles of the delays.
        above: The delay in ms beyond which the path counts as congested. The default is the 90th percentile.
        phases: Instead of hidden states, make the band itself the chain's level, with so many phases, as in 11.3.
    """
    if _checked(probes).lost.all():
        raise InputError(f"No reply came to {counted(len(probes), 'probe')}, so there are no delays to fit.")
    require_enough(len(probes))
    quantile = partial(np.quantile, probes.delays[~probes.lost], method="lower")
    above = float(quantile(CONGESTED_QUANTILE)) if above is None else span(above, "above")
    edges = np.union1d(quantile(QUANTILES) if edges is None else spans(edges, "edges"), above)
    series = _quantised(probes, edges)
    if np.ptp(series.values) == 0:
        raise InputError(f"Every delay is in one band of the edges {edges.tolist()} ms, so there is nothing to fit.")
    if phases is None:
        result = fit(series, "hidden", levels=states, phases=1, channel="categorical", rng=rng)
    elif states is None:
        result = fit(series, _observed_start(series, phases, rng))
    else:
        raise InputError("states is for hidden states, and phases for a chain of the bands themselves. Give only one.")
    return DelayModel(cast(HiddenChain, result.model), edges, above, result)


def _observed_start(series: Series, phases: int, rng: Seed) -> HiddenChain:
    """From the discrete chain of the probes, as in 8.3. A fit keeps the channel's zeros, so the level stays seen."""
    steps: Any = fit(series.values, "discrete", phases=phases, rng=rng, tol=1e-5).model
    gap = np.mean(np.asarray(series.gaps)[1:])
    if not gap:
        raise InputError("No time passes between the probes, so no rate can be estimated. Correct the times.")
    chain = ContinuousChain(with_diagonal(steps.H + 1e-3) / gap, steps.phases)
    return HiddenChain(chain, Categorical(np.eye(len(steps.phases)), steps.labels))
