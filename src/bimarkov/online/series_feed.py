"""Streams of samples, for hidden chains and for discrete chains whose level is observed."""

from __future__ import annotations

from typing import Any

import numpy as np

from bimarkov.arrays import Floats, edges_of
from bimarkov.data.checks import LARGEST_WHOLE
from bimarkov.data.records import Record
from bimarkov.data.series import Series
from bimarkov.engine.causal_series import LANES, TILE, take_samples
from bimarkov.engine.online_steps import CATEGORICAL, NORMAL, OBSERVED, POISSON, SUPPLIED
from bimarkov.errors import InputError
from bimarkov.models.channels import Autoregression, Brownian, Categorical
from bimarkov.models.channels.emissions import present
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.domains import Evidence
from bimarkov.models.encoding import Start, wrong_data
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.series_encoding import stepped_on, whole_steps
from bimarkov.models.stepped import SteppedModel
from bimarkov.online.columns import Columns, quotient, set_totals, totals_at, weighted_logs
from bimarkov.online.feed import Chunk, Feed, Needs, Quick
from bimarkov.online.moments import LARGEST, Estimates, NoMoments, moments_for


def as_series(data: Any) -> Record:
    """A single number or label is a series of one."""
    if isinstance(data, Series) and data.gaps is not None:
        raise InputError("The samples have times, but a stream takes equal steps. Leave out the times.")
    if isinstance(data, np.ndarray):
        data = data[()]  # which makes one of no dimensions a number
    return data if isinstance(data, Record) else Series([data] if np.isscalar(data) or data is None else data)


class SeriesFeed(Feed[SteppedModel]):
    """Each row is a sample as the channel's `log_density` takes it."""

    noun = "sample"

    def __init__(self, start: SteppedModel, needs: Needs) -> None:
        super().__init__(start)
        n, channel, self.kernel = self.n, start.channel, take_samples
        dt = getattr(start, "dt", None)
        self._sampled, self._least_rate = dt is not None, needs.floor / (dt or 1)
        columns, allowed = Columns(n), start.P > 0
        self._jumps = columns.add(allowed, np.arange(n)[:, None], floored=not self._sampled)
        fills = np.empty((0, 3), np.int64)
        if not self._sampled:
            H = self.places["H"]
            columns.ratio(H, self._jumps, H[:, :1], self._jumps)
            fills = np.column_stack([np.flatnonzero(allowed), H[allowed], np.full(allowed.sum(), self._one)])
        first_sum, observed = columns.size, isinstance(start, DiscreteChain)
        self.moments = (NoMoments if observed else moments_for(channel))(
            channel, columns, n + np.arange(len(channel)), self.places
        )
        code, size = self.moments.code, self.moments.components
        self._lags = channel.lags if isinstance(channel, Autoregression) else 0
        self._vectors = self._lags > 0 or getattr(channel, "means", np.zeros(1)).ndim > 1
        self.steps_in_kernel = code != SUPPLIED and not self._sampled
        self.quick = self._quick()
        per_law = (columns.size - first_sum) // len(channel)
        self._supplies_features = code == SUPPLIED and needs.sums and needs.exact
        self._open(
            needs,
            columns,
            lanes=LANES,
            depth=n,
            row_size=size + self._lags,
            row_length=size + (code == SUPPLIED) * len(channel) * (1 + per_law * self._supplies_features),
            tags=self._jumps,
            moves=start.P,
            fills=fills,
            fill_count=len(fills),
            edges=edges_of(np.bincount(start.laws)),
            laws=len(channel),
            conditioned=int(observed),
            channel=code,
            components=size,
            sums_per_law=per_law,
            channel_values=0 if observed else int(self.places[next(iter(channel.free))].flat[0]),
            channel_sums=first_sum,
            sharpness=np.zeros(len(channel) * size),
            heights=np.zeros(len(channel) * size),
            previous=np.full(size, np.nan),
            spacing=np.full(size, np.inf),
            origin=float(np.median(channel.ranks())) if self._lags else 0.0,
            recent=np.full(self._lags, np.nan),
            is_probability=np.zeros(self._one + 1, np.int64),
        )

    def _quick(self) -> Quick:
        code, symbols = self.moments.code, getattr(self.start.channel, "symbols", ())
        if code in (CATEGORICAL, OBSERVED) and symbols == tuple(range(len(symbols))):
            return Quick(0, len(symbols) - 1, False)
        if code == NORMAL and self.moments.components == 1:
            return Quick(-1e308, 1e308)
        return Quick(0, LARGEST_WHOLE, False) if code == POISSON else Quick()

    def _room(self, width: int) -> dict[str, Floats]:
        return {
            "spare": np.zeros((self.n, LANES)),
            **dict.fromkeys(("log_densities", "densities"), np.zeros(TILE * len(self.start.channel))),
            **dict.fromkeys(("shifts", "shared"), np.zeros(TILE)),
        }

    def load(self) -> None:
        super().load()
        if not self.steps_in_kernel:
            self._current = self.model_of(self.w.values)
        if self._sampled:
            self.w.moves = self._current.P

    def encode(self, data: Any) -> Chunk:
        record = as_series(data)
        if not isinstance(record, Series):
            raise wrong_data(self.start, [record], "an array with one entry for each sample")
        values = record.values
        if values.ndim == 1 and len(values) == self.moments.components > 1:  # a single vector
            values = values[None]
        rows = self.start.channel.samples(values, np.array([0, len(values)]))
        if self._lags:
            values = np.concatenate([self.w.recent, values.ravel()])
            rows = self.start.channel.samples(values, np.array([0, len(values)]))[self._lags :]
            return Chunk(rows, {"recent": values[-self._lags :]})
        if rows[0].size != self.moments.components:
            raise InputError(f"The samples have {rows[0].size} components. A stream with your own channel takes one.")
        return Chunk(rows.reshape(len(rows), -1), {})

    def _fill(self, rows: Floats) -> None:
        if self.moments.code != SUPPLIED:
            return super()._fill(rows)
        w, channel, size = self.w, self._current.channel, self.moments.components
        samples = np.clip(rows if self._vectors else rows[:, 0], -LARGEST, LARGEST)
        logs, known = np.zeros((len(rows), len(channel))), present(samples)
        if known.any():
            logs[known] = channel.log_density(samples[known])
        if not np.all(logs < np.inf):
            raise InputError(
                f"{type(channel).__name__}.log_density gave NaN or infinity. Give numbers or minus infinity."
            )
        features = self.moments.features(channel, samples, logs, w) if self._supplies_features else logs[:, :0]
        return super()._fill(np.concatenate([rows[:, :size], logs, features.reshape(len(rows), -1)], axis=1))

    def maximise(self) -> None:
        if self.steps_in_kernel:
            return super().maximise()
        w, old = self.w, self._current
        updates = {name: found.update for name, found in self.evidence(old, w.totals).items()}
        if self._sampled:  # its rates have no sums of their own to put a floor under
            for name in updates.keys() - old.channel.free.keys():
                updates[name] = np.maximum(updates[name], np.minimum(old.free[name], self._least_rate))
        new = old.with_free(old.free | updates)
        if w.restarts and not isinstance(self.moments, Estimates):
            average = self.model_of(w.average)
            w.divergence = self._auxiliary(old, new, w.totals) - self._auxiliary(old, average, w.totals)
        self.moments.recentre(old.channel, new.channel, w.table if w.gathers else w.ledger[None], w)
        w.values = self.values_of(new)
        return self.load()

    def stationary_start(self, model: SteppedModel) -> Start:
        return model.start_in_time()

    def predict(self, model: SteppedModel, state: Floats, horizon: Any) -> Floats:
        return stepped_on(state, model.P, whole_steps(horizon))

    def statistics(self, model: SteppedModel, totals: Floats) -> dict[str, Any]:
        pull = quotient(totals_at(totals, self._jumps), model.P)
        return model.chain_findings(pull, self.state).statistics() | {"moments": self.moments.read(totals)}

    def evidence(self, model: SteppedModel, totals: Floats) -> dict[str, Evidence]:
        chain = model.chain_findings(quotient(totals_at(totals, self._jumps), model.P), self.state)
        return chain.evidence | self.moments.evidence(model.channel, totals, self.w)

    def auxiliary(self, candidate: SteppedModel, totals: Floats) -> float:
        return self._auxiliary(self.start, candidate, totals) + self.w.constant

    def _auxiliary(self, model: SteppedModel, candidate: SteppedModel, totals: Floats) -> float:
        emitted = self.moments.auxiliary(model.channel, candidate.channel, totals, self.w)
        return weighted_logs(totals_at(totals, self._jumps), candidate.P) + emitted

    def sweep(self, model: SteppedModel, rows: Floats, law: Floats, opens: bool) -> Floats:
        totals, values = np.zeros(self.w.size), rows[:, : self.moments.components].copy()
        if not present(values).any():
            return totals
        for lag in range(1, self._lags + 1):  # a sample that lacks lags of its own is still a lag of others
            values[:-lag, 0] = np.fmax(values[:-lag, 0], rows[lag:, lag])
        # The same process, in terms of the rows: it steps by P, and its symbols are their positions.
        free = {"H": model.P, "initial": law if opens else law @ model.P}
        plain: Any = DiscreteChain.unchecked(free, phases=model.phases, labels=tuple(range(len(model.phases))))
        if isinstance(model, HiddenChain):
            channel = model.channel.gaussian if isinstance(model.channel, Brownian) else model.channel
            channel = Categorical(channel.free["probabilities"]) if self.moments.code == CATEGORICAL else channel
            plain = HiddenChain(plain, channel)
        encoding: Any = plain.encode([Series(values if self._vectors else values[:, 0])])
        if self._lags:
            encoding.emissions.origin = self.w.origin
        expectation = encoding.expect(plain)
        found = expectation.statistics()
        set_totals(totals, self._jumps, found.jumps)
        is_stuck = self.moments.code in (NORMAL, SUPPLIED) and self.w.repeats >= max(self.w.patience, len(rows) // 2)
        for name, places in ({} if is_stuck else self.moments.places).items():
            totals[places] = found.moments[name].reshape(places.shape)
        if isinstance(self.moments, Estimates):
            for name, places in self.moments.estimates.items():
                totals[places] = (expectation.evidence[name].update.T * totals[self.moments.places["count"]]).T
        return totals

    def tamed(self, rows: Floats, wild: Any) -> Floats:
        has_outliers = self.moments.code not in (CATEGORICAL, OBSERVED)
        return np.where(wild[:, None] & has_outliers, np.nan, rows)
