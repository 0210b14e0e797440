"""Packet loss as a hidden chain that takes a step for each packet: Gilbert and Elliott's, and larger ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from bimarkov.applications.networks.probes import Probes, require_enough
from bimarkov.arrays import Floats, Seed
from bimarkov.data.series import Series
from bimarkov.errors import InputError
from bimarkov.fitting.fit import fit
from bimarkov.fitting.result import Fit
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.discrete_phase_type import DiscretePhaseType
from bimarkov.models.hidden import HiddenChain
from bimarkov.words import counted


@dataclass(frozen=True)
class LossModel:
    """A hidden chain whose symbol 1 is a lost packet and 0 a delivered one, and the fit that found it if any did.

    >>> from bimarkov import Categorical, DiscreteChain
    >>> chain = DiscreteChain([[0.99, 0.01], [0.25, 0.75]])
    >>> gilbert = LossModel(HiddenChain(chain, Categorical([[1, 0], [0, 1]])))
    >>> gilbert.bursts.mean(), gilbert.netem()
    (4.0, 'loss gemodel 1% 25% 100% 0%')
    """

    model: HiddenChain
    fit: Fit | None = None

    def __post_init__(self) -> None:
        if getattr(getattr(self.model, "channel", None), "symbols", None) != (0, 1) or self.model.is_timed:
            raise InputError("A loss model needs a HiddenChain in equal steps over the symbols 0 and 1. Use fit_loss.")

    @property
    def chances(self) -> Floats:
        """The chance of loss in each state."""
        return np.asarray(self.model.channel.free["probabilities"][self.model.laws, 1])

    @property
    def rate(self) -> float:
        """The long-run share of packets lost."""
        return float(self.model.stationary @ self.chances)

    @cached_property
    def _seen(self) -> DiscreteChain:
        """The same process as a bivariate chain, whose level is the packet's fate."""
        steps = np.hstack([self.model.P * (1 - self.chances), self.model.P * self.chances])
        kept = np.flatnonzero(steps.any(axis=0))  # a state may never lose a packet, or never deliver one
        return DiscreteChain.aggregate(np.vstack([steps, steps])[np.ix_(kept, kept)], kept // len(steps))

    @property
    def bursts(self) -> DiscretePhaseType:
        """The law of the number of packets lost in a row."""
        return self._seen.dwell(1)

    @property
    def runs(self) -> DiscretePhaseType:
        """The law of the number of packets delivered in a row."""
        return self._seen.dwell(0)

    def loss_ahead(self, lost: Any, packets: Any = 1) -> Any:
        """The chance of losing the packet that is sent so many after these. Several numbers give an array."""
        return self.model.predict(_fates(lost), packets) @ self.chances

    def netem(self) -> str:
        """The words for `tc qdisc add dev DEVICE root netem`: p, r, 1 - h and 1 - k of its Gilbert-Elliott model."""
        if len(self.chances) > 2:
            raise InputError(f"netem's gemodel has two states, but this has {len(self.chances)}. Fit with states=2.")
        good, bad = np.argsort(self.chances, kind="stable")[[0, -1]]
        P = self.model.P
        shares = [P[good, bad], P[bad, good], self.chances[bad], self.chances[good]]
        name, shares = ("random", [self.rate]) if good == bad else ("gemodel", shares)
        return f"loss {name} " + " ".join(f"{100 * share:.6f}".rstrip("0").rstrip(".") + "%" for share in shares)


def fit_loss(lost: Any, states: int | range | None = None, rng: Seed = 0) -> LossModel:
    """Fit to `Probes`, or to a series with 1 for each lost packet and 0 for each delivered.

    Two `states` make the Gilbert-Elliott model, and one makes losses independent. Left out, BIC chooses.
    """
    fates = _fates(lost)
    for fate, word in enumerate(("delivered", "lost")):
        if not np.any(fates == fate):
            raise InputError(f"Of {counted(len(fates), 'packet')} none was {word}, so there is no pattern to fit.")
    require_enough(len(fates))
    result = fit(fates, "hidden", levels=states, phases=1, channel="categorical", rng=rng)
    return LossModel(cast(HiddenChain, result.model), result)


def _fates(lost: Any) -> Floats:
    fates = Series(lost.lost if isinstance(lost, Probes) else lost).values
    if fates.ndim != 1 or fates.dtype.kind != "f" or not np.all((fates == 0) | (fates == 1) | np.isnan(fates)):
        raise InputError("A loss series has only 1 for lost and 0 for delivered. For delays, give Probes.")
    return fates
