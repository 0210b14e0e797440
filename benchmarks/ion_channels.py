"""Whole missed-event fits, beside hjcfit.

Both start from the same rates and use the same groups. hjcfit runs its own default search, the simplex, through the
thinnest mechanism that it accepts, and may use every core. Each row says how far apart the two optima are.
Where hjcfit would take minutes it is stopped early, and the row says that its ratio is only a lower bound.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from types import SimpleNamespace

import numpy as np

from benchmarks.harness import Row, Unavailable, compare, data_file, seconds
from bimarkov.applications.ion_channels import Mechanism, Patch, fit_mechanism
from bimarkov.models.matrices import with_diagonal
from tools.kernel_cache import ROOT

EXAMPLES = ROOT / "examples/ion_channels"
PEER_SECONDS = 60  # about the longest that hjcfit may search


class PeerMechanism:
    """What hjcfit asks of a mechanism. `derived` gives the constrained rates from the free ones."""

    def __init__(self, mechanism: Mechanism, derived: dict) -> None:
        self.mechanism, self.derived, self.rates = mechanism, derived, dict(mechanism.rates)
        self.free, self.kA, self._slopes = [name for name in self.rates if name not in derived], len(mechanism.open), {}

    @property
    def Rates(self) -> list[SimpleNamespace]:
        return [
            SimpleNamespace(
                name=name, is_free=name in self.free, limits=None, rateconstants=rate, unit_rate=lambda r=rate: r
            )
            for name, rate in self.rates.items()
        ]

    def theta(self) -> np.ndarray:
        return np.array([self.rates[name] for name in self.free])

    def get_free_parameter_names(self) -> list[str]:
        return self.free

    def theta_unsqueeze(self, values: np.ndarray) -> None:
        self.rates.update(zip(self.free, values.tolist(), strict=True))
        self.rates.update({name: rule(SimpleNamespace(**self.rates)) for name, rule in self.derived.items()})

    def set_eff(self, _: str, concentration: float) -> None:
        if concentration not in self._slopes:  # reversed, since hjcfit has the open states first
            slopes = [with_diagonal(each)[::-1, ::-1] for each in self.mechanism.slopes(concentration)]
            self._slopes[concentration] = np.stack(slopes, axis=-1)
        self.Q = self._slopes[concentration] @ list(self.rates.values())


def peer_fitter(mechanism: PeerMechanism, patches: Sequence[Patch]):
    """The same problem, posed for hjcfit."""
    try:
        from HJCFIT.likelihood.fitting import HJCFitter, Record
    except ImportError:
        raise Unavailable("hjcfit is not installed") from None
    records = [
        Record(each.concentration, [g.durations for g in each.records], each.dead_time, each.records[0].critical_time)
        for each in patches
    ]
    return HJCFitter(mechanism, records)


def cases() -> Iterator[tuple[str, Mechanism, dict, list[Patch]]]:
    """The work, the mechanism, its constraints as hjcfit needs them, and the patches."""
    ch82 = Mechanism.load(EXAMPLES / "ch82.toml")
    off = {name: rate * 2.0 ** (-1) ** k for k, (name, rate) in enumerate(ch82.rates.items()) if name != "kon_open"}
    derived = {
        "kon_open": lambda _: 5e8,
        "koff_open": lambda r: r.kon_open * r.alpha2 * r.koff2 * r.beta1 / (r.alpha1 * r.kon2 * r.beta2),
    }
    off["koff_open"] = derived["koff_open"](SimpleNamespace(**off, kon_open=5e8))
    whole = Patch.read(data_file("dwells/CH82.scn"), dead_time=50e-6).periods[0].groups()
    yield "CH82.scn, 5 states, 8 free rates", ch82.with_rates(off), derived, [Patch(whole, 1e-7, 50e-6)]
    for dwells in (32_000, 375_000):
        seen = ch82.chain(1e-7).simulate(dwells, rng=0).impose_dead_time(50e-6)
        whole = seen.part(0, len(seen) - 1).groups()  # hjcfit has no censored dwells
        work = f"The same scheme, {len(whole[0]):,} simulated periods"
        yield work, ch82.with_rates(off), derived, [Patch(whole, 1e-7, 50e-6)]

    glycine = Mechanism.load(EXAMPLES / "glycine.toml")
    derived = {
        "delta1": lambda r: r.gamma1 * r.delta2 / r.gamma2 * (r.kon / r.koff) / (r.kon_f / r.koff_f),
        "delta3": lambda r: r.gamma3 * r.delta2 / r.gamma2 * (r.kon_f / r.koff_f) / (r.kon / r.koff),
    }
    balanced = glycine.with_rates({name: rule(SimpleNamespace(**glycine.rates)) for name, rule in derived.items()})
    patches = [
        Patch.read(data_file("dwells/A-10.scn"), concentration=10e-6, dead_time=30e-6, critical_time=4e-3),
        Patch.read(
            data_file("dwells/C-100.scn"), concentration=1e-4, dead_time=30e-6, critical_time=0.06, ends="equilibrium"
        ),
    ]
    yield "A-10.scn and C-100.scn, 10 states, 14 free rates", balanced, derived, patches


def rows() -> Iterator[Row]:
    for work, mechanism, derived, patches in cases():
        fitter = peer_fitter(PeerMechanism(mechanism, derived), patches)
        allowed = round(PEER_SECONDS / seconds(fitter.ln_likelihood, repeats=3))
        peer, ours = fitter.fit(maxfev=allowed), fit_mechanism(mechanism, patches).fit
        note = (
            f"log-likelihood {ours.log_likelihood:,.4f} in {ours.iterations} iterations; "
            f"hjcfit's is {peer.log10_likelihood * math.log(10):,.4f} after {peer.nevals:,} evaluations"
        )
        if peer.nevals >= allowed:
            note += ", where it was stopped, so the ratio is a lower bound"
        yield compare(work, partial(fit_mechanism, mechanism, patches), peer.seconds, repeats=3)._replace(note=note)
