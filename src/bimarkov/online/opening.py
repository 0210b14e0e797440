"""The first observations of a stream, held until there are enough to fit a start."""

from __future__ import annotations

import warnings
from itertools import pairwise
from typing import Any

import numpy as np

from bimarkov.data.arrivals import Arrivals
from bimarkov.data.dwells import Dwells
from bimarkov.data.records import Record
from bimarkov.data.series import Series, missing
from bimarkov.errors import InputError
from bimarkov.fitting.excerpts import part
from bimarkov.fitting.fit import fit
from bimarkov.fitting.starts import FAMILIES, require_options
from bimarkov.models import checks
from bimarkov.models.base import Model
from bimarkov.models.channels import Poisson
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.domains import Probabilities
from bimarkov.models.series_encoding import end_to_end
from bimarkov.online.event_feed import as_events
from bimarkov.online.series_feed import as_series

KINDS: dict[str, Any] = {"hidden": Series, "discrete": Series, "continuous": Dwells, "mmmp": Dwells}
FEWEST_CHANGES, MOST_HELD = 20, 2**22
LIFT = 1e-3


class Opening:
    """Holds `wanted` observations; or if those are nearly all missing or the same, twice as many, and so on."""

    def __init__(self, family: str, shape: dict[str, Any], wanted: int, rng: int) -> None:
        self.family, self.shape, self.rng = checks.choice(family.lower(), "start", FAMILIES), shape, rng
        require_options(self.family, shape)
        self.kind = KINDS.get(self.family, Arrivals)
        self.wanted = checks.whole_number(wanted, "start_after", 2, MOST_HELD)
        self.pieces: list[Any] = []
        self.count = 0

    def checked(self, data: Any) -> Record:
        """A chunk that can follow those held."""
        piece: Any = as_series(data) if self.kind is Series else as_events(data)
        if not isinstance(piece, self.kind):
            wanted = {Series: "samples", Dwells: "Dwells(levels, durations)", Arrivals: "gaps, or Arrivals"}[self.kind]
            raise InputError(f"A stream of the family {self.family!r} cannot use {piece!r}. Give it {wanted}.")
        if self.kind is Series and self.shape.get("channel") == "poisson":
            Poisson([1]).samples(piece.values, np.array([0, len(piece)]))
        one_record([*self.pieces[-1:], piece])
        return piece

    def add(self, piece: Any) -> Model | None:
        """Hold a checked chunk, or if that makes enough, return the start and hold nothing new."""
        wanted, count = self.wanted, self.count + len(piece)
        while count > wanted:  # one more, since the last dwell may be unfinished
            first = part(one_record([*self.pieces, piece]), 0, wanted)
            if wanted >= MOST_HELD or _changes(first) >= min(FEWEST_CHANGES, self.wanted // 4):
                model, self.wanted = self.fitted(first), wanted
                return model
            wanted *= 2
        self.pieces.append(piece)
        self.wanted, self.count = wanted, count - bool(getattr(piece, "censored", False))
        return None

    def fitted(self, record: Record) -> Model:
        """The fit to a record, with the moves that it happens to lack made possible."""
        with warnings.catch_warnings(action="ignore"):  # a rough start will do
            model = fit(record, self.family, rng=self.rng, max_iter=500, tol=1e-6, progress=False, **self.shape).model
        free, chain = dict(model.free), getattr(model, "chain", model)
        if isinstance(chain, ContinuousModel):
            least = LIFT * chain.links.sum(axis=1).min() / chain.moves[:, 0].size
            for name, uses in chain.pool(np.ones(chain.moves.shape)).items():
                free[name] = np.maximum(free[name], least * (uses > 0))
        for name, domain in model.domains().items():
            if isinstance(domain, Probabilities):
                free[name] = (1 - LIFT) * model.free[name] + LIFT / model.free[name].shape[-1]
        return model.with_free(free)


def one_record(pieces: list[Any]) -> Record:
    """Chunks of one stream as a single record."""
    if isinstance(pieces[0], Series):
        return Series(end_to_end(pieces)[0])
    if isinstance(pieces[0], Dwells):
        pieces[-1].require_ideal("A stream")
        for before, piece in pairwise(pieces):
            if not before.censored and before.levels[-1] == piece.levels[0]:
                raise InputError(f"Dwell 0 is in level {piece.levels[0]}, as is the one before. Give that as censored.")
        levels, durations = (
            np.concatenate([getattr(each, name) for each in pieces]) for name in ("levels", "durations")
        )
        return Dwells.merged(levels, durations, pieces[-1].censored)
    gaps, tail = [], 0.0
    for piece in pieces:
        gaps.append(piece.gaps + tail * (np.arange(len(piece)) == 0))
        tail = piece.tail + (0.0 if len(piece) else tail)
    sizes = np.concatenate([np.ones(len(each)) if each.sizes is None else each.sizes for each in pieces])
    return Arrivals(np.concatenate(gaps), sizes if np.any(sizes > 1) else None, tail)


def _changes(record: Record) -> int:
    if not isinstance(record, Series):
        return len(record)
    values = record.values.reshape(len(record), -1)
    return int(((values[1:] != values[:-1]) & ~missing(values[1:])).any(axis=1).sum())


def fields_of(record: Any) -> dict[str, Any]:
    """The keywords that make a record again."""
    names = {Series: ("values",), Dwells: ("levels", "durations", "censored"), Arrivals: ("gaps", "sizes", "tail")}
    return {name: getattr(record, name) for name in names[type(record)]}
