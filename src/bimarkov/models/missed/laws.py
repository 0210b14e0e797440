"""The law of an apparent dwell."""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from bimarkov.arrays import Floats
from bimarkov.engine.interpolated import TERMS, TO_TERMS
from bimarkov.models.missed.layout import lay_out
from bimarkov.models.missed.stays import EXACT_EDGES
from bimarkov.models.missed.survivor import Survivor


class Components(NamedTuple):
    """A density as `sum(areas * rates * exp(-rates * t))`, fastest first.

    An irreversible chain can have negative areas, and complex pairs. Where rates coincide the form does not exist,
    and the areas are NaN.
    """

    rates: Any
    areas: Any

    @classmethod
    def of(cls, start: Floats, modes: Floats, end: Floats) -> "Components":
        """For the density `start @ exp(modes * t) @ end`."""
        values, vectors = np.linalg.eig(modes)
        if np.linalg.cond(vectors) < 1e7:
            areas = (start @ vectors) * np.linalg.solve(vectors, end) / -values
        else:
            areas = np.full(len(values), np.nan)
        order = np.argsort(values.real, kind="stable")
        return cls(-values[order], areas[order])

    @property
    def time_constants(self) -> Any:
        return 1 / self.rates


class ApparentLaw:
    """The length of a level's dwells as a recorder with a dead time shows them.

    `start` is the law of the state one dead time into the dwell. It may have a row for each of the times asked about.
    """

    def __init__(self, survivor: Survivor, start: Floats) -> None:
        self._survivor, self.start, self.dead_time = survivor, start, survivor.dead_time
        self._exits = survivor.jump.row_sums()

    def pdf(self, t: Any) -> Any:
        """The density, which is zero below the dead time."""
        return self._at(t, cumulative=False)

    def sf(self, t: Any) -> Any:
        """The probability of a dwell longer than t."""
        return np.minimum(self._at(t, cumulative=True), 1.0)

    def cdf(self, t: Any) -> Any:
        """The probability of a dwell no longer than t."""
        return 1 - self.sf(t)

    def mean(self) -> float:
        """The mean, with the missed stays that a dwell takes in."""
        return self.dead_time + float(self.start @ self._survivor.time_to_end())

    def components(self) -> Components:
        """The exponentials that make the density beyond three dead times. Their time runs from the dead time."""
        left, modes, right = self._survivor.left, self._survivor.modes, self._survivor.right
        return Components.of(self.start @ left.value, modes.value, (right @ self._exits).value[:, 0])

    def _at(self, t: Any, cumulative: bool) -> Any:
        survivor, t = self._survivor, np.asarray(t, np.float64)
        inside = (t >= self.dead_time) & (t < np.inf)
        layout, rows = lay_out(np.where(inside, t, self.dead_time).ravel(), self.dead_time)
        end = survivor.right @ self._exits
        if cumulative:
            end = survivor.modes.inverse() @ end * -1.0
        terms = _terms(survivor.asymptotic(layout, end).value[:, :, 0])
        if exact := survivor.exact():
            densities = _terms(self._exits.value[:, 0] @ np.concatenate([table.value for table in exact]))
            terms = np.concatenate([self._still_to_come(densities) if cumulative else densities, terms])
        values, (times, positions, piece) = np.empty((len(rows), survivor.size)), rows.T
        for each in np.unique(piece):
            values[piece == each] = chebyshev.chebvander(positions[piece == each], TERMS) @ terms[int(each)]
        decays = np.exp(survivor.decay * times * (piece >= layout.exact))
        result = np.maximum(np.vecdot(values, self.start) * decays, 0.0).reshape(t.shape)
        return np.select([inside, t < self.dead_time, t == np.inf], [result, float(cumulative), 0.0], np.nan)[()]

    def _still_to_come(self, densities: Floats) -> Floats:
        """The terms for 1 less the integral of the density, over the exact pieces."""
        halves = self.dead_time * np.tile(np.diff(EXACT_EDGES), 2) / 2
        terms = -chebyshev.chebint(densities[:, :-1], lbnd=-1, axis=1) * halves[:, None, None]
        drops = terms.sum(axis=1)
        terms[:, 0] += 1 + np.cumsum(drops, axis=0) - drops
        return np.asarray(terms)


def _terms(table: Floats) -> Floats:
    """Each piece's Chebyshev terms by state, with room for the one that an integral adds."""
    return np.pad((table @ TO_TERMS).mT, ((0, 0), (0, 1), (0, 0)))
