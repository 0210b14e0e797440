"""What every model family is, and the verbs that they share."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from bimarkov.arrays import Floats, Seed
from bimarkov.data.records import Record, as_records
from bimarkov.engine.job import DECODE, FILTER, LIKELIHOOD, SMOOTH
from bimarkov.engine.stationary import stationary
from bimarkov.errors import InputError
from bimarkov.models import checks
from bimarkov.models.described import Described
from bimarkov.models.domains import PROBABILITIES, RATES, Domain
from bimarkov.models.encoding import Arrays, Encoding, Statistics
from bimarkov.words import counted

MOST_SIMULATED = 10**9


class Model(Described):
    """An immutable bivariate Markov process.

    A model is its `structure`, which fitting never changes, and its `free` parameters. In the latter a generator has
    zeros on its diagonal, since the other entries settle it. A family says how records are encoded for it, and gets
    every verb from that.
    """

    family: ClassVar[str]
    """The name in `fit` and in model files."""
    free: Arrays
    structure: dict[str, Any]

    def _set(self, free: Arrays, **structure: Any) -> None:
        for array in free.values():
            array.setflags(write=False)
        self.__dict__.update(structure, free=free, structure=structure)

    @classmethod
    def unchecked(cls, free: Mapping[str, Floats], **structure: Any) -> Self:
        """A model from parts that are known to be sound."""
        model = object.__new__(cls)
        model._set(dict(free), **structure)
        return model

    def with_free(self, free: Mapping[str, Floats]) -> Self:
        """A model with the same structure and other free parameters. Nothing is checked."""
        return self.unchecked(free, **self.structure)

    def domains(self) -> dict[str, Domain]:
        """The set in which each free parameter lives."""
        return {name: PROBABILITIES if name == "initial" else RATES for name in self.free}

    @property
    @abstractmethod
    def links(self) -> Floats:
        """The rate or probability of a move from each state to each other. The diagonal means nothing."""

    @abstractmethod
    def encode(self, records: Sequence[Record]) -> Encoding[Any]:
        """The records, prepared for this model and any other of the same structure."""

    @abstractmethod
    def ordered(self) -> Self:
        """The same process with its states in the standard order: see the family."""

    @abstractmethod
    def _simulate(self, n: int, rng: np.random.Generator, states: bool) -> tuple[Any, Any]:
        """The data, and the states if they are asked for."""

    def _encode_with_stops(self, records: Sequence[Record], times: Sequence[Any]) -> Encoding[Any]:
        """An encoding whose rows are at the given times in each record."""
        raise InputError(f"{type(self).__name__} has no states between its observations. Leave out at.")

    def _by_constructor_name(self, gradient: Arrays) -> Arrays:
        """The gradient for the constructor's arguments, given that for the free parameters."""
        return gradient

    @property
    def initial(self) -> Floats | None:
        """The law of the first state, or None for a stationary start."""
        return self.free.get("initial")

    @property
    def stationary(self) -> Floats:
        """The long-run share of time in each state."""
        return stationary_law(self.links)

    def log_likelihood(self, data: Any) -> float:
        """The logarithm of the probability or density of the data (3.15). Several records add up."""
        return self.encode(as_records(data)[0]).log_likelihood(self)

    def gradient(self, data: Any) -> Arrays:
        """The exact gradient of the log-likelihood, by constructor argument, the stationary start's part included.

        Moving a rate moves the generator's diagonal entry to match, and the diagonal's own gradient is given as zero.
        Moving a probability rescales its row to sum to 1.
        """
        return self._by_constructor_name(self.encode(as_records(data)[0]).expect(self).gradient)

    def statistics(self, data: Any) -> Statistics:
        """The expected jumps and occupation times, given the data (chapter 4)."""
        return self.encode(as_records(data)[0]).expect(self).statistics()

    def filter(self, data: Any, at: Any = None) -> Any:
        """The probability of each state given the data so far: a row per observation, a column per state.

        Row k is for the moment just after event k, just before dwell k ends, at the end of counting interval k, or
        at sample k. In continuous time, `at` asks instead for other times, counted from the record's start.
        """
        return self._rows(data, FILTER, at)

    def smooth(self, data: Any, at: Any = None) -> Any:
        """The probability of each state given all the data (4.5), in the rows of `filter`."""
        return self._rows(data, SMOOTH, at)

    def decode(self, data: Any, at: Any = None) -> Any:
        """The likeliest phase in each row of `smooth`, or the likeliest level where that is hidden."""
        return self._rows(data, DECODE, at)

    def _rows(self, data: Any, purpose: int, at: Any) -> Any:
        records, several = as_records(data)
        if at is None:
            encoding = self.encode(records)
        else:
            each_its_own = several and isinstance(at, list | tuple) and len(at) > 0 and np.ndim(at[0]) > 0
            if each_its_own and len(at) != len(records):
                sizes = f"{counted(len(at), 'list')} of times for {counted(len(records), 'record')}"
                raise InputError(f"at has {sizes}. Give one for each.")
            encoding = self._encode_with_stops(records, at if each_its_own else [at] * len(records))
        rows = encoding.run(self, purpose).rows
        results = encoding.per_record(self, rows[:, 0].astype(np.int64) if purpose == DECODE else rows, purpose)
        return results if several else results[0]

    def predict(self, data: Any, horizon: Any = 1) -> Any:
        """The probability of each state `horizon` steps or time units after the record ends.

        Several horizons give a row each. For a series, the horizon counts samples.
        """
        records, several = as_records(data)
        horizons = checks.non_negative(checks.numbers(horizon, "horizon"), "horizon", "A horizon")
        encoding = self.encode(records)
        outcome = encoding.run(self, LIKELIHOOD)
        laws = np.stack([encoding.predict(self, outcome, float(each)) for each in horizons.flat], axis=1)
        results = list(laws.reshape(len(records), *horizons.shape, -1))
        return results if several else results[0]

    def simulate(self, n: int, rng: Seed = None, states: bool = False) -> Any:
        """A record of n observations. With `states`, also the true state at each row of `filter`."""
        n = checks.whole_number(n, "n", 1, MOST_SIMULATED)
        data, path = self._simulate(n, checks.generator(rng), states)
        return (data, path) if states else data

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as versioned JSON, which `bimarkov.load` reads."""
        from bimarkov.io.model_files import save

        save(self, path)

    def __str__(self) -> str:
        from bimarkov.report.text import describe

        return describe(self)

    def __getstate__(self) -> dict[str, Any]:
        return {"free": self.free, **self.structure}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self._set(**fields)


def stationary_law(moves: Floats) -> Floats:
    """The stationary law of a chain with these rates or probabilities off the diagonal."""
    law = stationary(moves)
    if law is None:
        raise InputError("The chain has several closed classes, so no single stationary law. Ask about each class.")
    return law


def law_in_time(model: Model) -> Floats:
    """The law of the first state, for a record that begins at an arbitrary moment."""
    return model.stationary if model.initial is None else model.initial


def law_at_jump(model: Any) -> Floats:
    """The law of the first state of a record that begins at an event or a change of level."""
    return model.entry if model.initial is None else model.initial
