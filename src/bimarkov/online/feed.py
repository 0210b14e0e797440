"""How a stream meets a model: as rows for a kernel, a workspace, and a way back from its table to statistics."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.engine import online_steps
from bimarkov.engine.causal import LOG_TINY
from bimarkov.engine.workspace import Sizes, Workspace
from bimarkov.errors import ImpossibleDataError, InputError
from bimarkov.models.base import Model
from bimarkov.models.domains import Evidence
from bimarkov.models.encoding import Arrays, Start, Statistics
from bimarkov.online.columns import Columns

M = TypeVar("M", bound=Model)

MOST_ENTRIES = 2**24  # in the table, or in the squares of a long wait
BOX_ENTRIES, BOX_ROWS = 2**17, 4096
HISTORY_ENTRIES, HISTORY_ROWS = 2**19, 256
NEVER = 2**62
SMALL_MODEL, LONG_CHUNK, LONG_STREAM, FAIR_CHUNK = 8, 2**15, 2**17, 500  # see `Feed._sizes_for`


class Needs(NamedTuple):
    """What a stream asks of its workspace."""

    sums: bool = False  # whether it keeps statistics
    exact: bool = True  # whether the kernel gathers them, or they come from sweeps over batches
    learns: bool = False
    backlog: int = 0
    scores: bool = False  # whether each row of the backlog has room for its log-likelihood
    floor: float = 0.0
    information: bool = False


class Chunk(NamedTuple):
    """Checked observations, a row each, and the workspace's fields that carry what is left over."""

    rows: Floats
    leftover: dict[str, Any]


class Quick(NamedTuple):
    """The single numbers that can go straight to the kernel."""

    least: float = math.inf
    most: float = -math.inf
    fractions: bool = True


class Feed(ABC, Generic[M]):
    """A workspace for one model and any other of the same structure.

    Its `values` are the model's free parameters end to end, without the initial law, and then a 1.
    """

    noun: str
    kernel: Callable[[Floats, int, bool, Sizes | None], int]
    quick = Quick()
    steps_in_kernel = True
    """Whether the kernel knows the model's M-step."""

    def __init__(self, start: M) -> None:
        self.start, self.n = start, len(start.links)
        self.places: dict[str, Integers] = {}
        self._one = 0
        for name, values in start.free.items():
            if name != "initial":
                self.places[name] = self._one + np.arange(values.size).reshape(values.shape)
                self._one += values.size

    def _open(self, needs: Needs, columns: Columns, lanes: int, depth: int, row_size: int, **fields: Any) -> None:
        """Make the workspace, with the family's own `fields`.

        The kernel takes the table's columns `lanes` at a time, and needs up to `depth` rows like the table's. An
        observation in the backlog has `row_size` numbers.
        """
        n, values, gathers = self.n, self.values_of(self.start), needs.sums and needs.exact
        width = -(-(columns.size if gathers else columns.first_sum) // lanes) * lanes
        if gathers and depth * width > MOST_ENTRIES:
            raise InputError(
                f"Exact causal statistics of this model take {depth * width:,} numbers, but the limit is "
                f"{MOST_ENTRIES:,}. Use a smaller model, or learn by OnlineEM(start, batch=1024)."
            )
        fields = columns.fields(len(values), needs.floor) | fields
        fields["tags"] = np.maximum(fields["tags"], 0) * gathers
        table = np.zeros((n, width))
        table[:, columns.first_sum - n : columns.first_sum] = np.eye(n)
        box = max(1, min(BOX_ROWS, BOX_ENTRIES // max(fields["row_length"], n + 1)))
        history = np.zeros((needs.learns * max(8, min(HISTORY_ROWS, HISTORY_ENTRIES // len(values))), len(values) + 1))
        history[:1, 1:] = values
        law = Start.of(self.start, self.stationary_start).law
        with np.errstate(divide="ignore"):
            law = np.where(np.log(law) > LOG_TINY, law, np.log(law))
        self.w = Workspace(
            **fields,
            **{name: np.zeros(n) for name in ("ahead", "between", "logs")},
            **dict.fromkeys(("scale", "weight", "span", "power", "exponent", "forgetting"), 1.0),
            n=n,
            law=law,
            anchor=law,
            high=n,
            table=table,
            width=width,
            gathers=int(gathers),
            ledger=np.zeros(0 if gathers else columns.size),
            values=values,
            average=values,
            value_count=len(values),
            reach=math.inf,
            patience=NEVER,
            due=NEVER,
            inverse=np.zeros((fields["free_count"] * needs.information,) * 2),
            bounds=np.zeros((len(values), 2)),
            history=history,
            history_room=len(history),
            history_count=len(history[:1]),
            backlog=np.zeros((needs.backlog, row_size + needs.scores)),
            inbox=np.zeros((box, fields["row_length"])),
            outbox=np.zeros((box, n + 1)),
            back=np.zeros((n, n)),
            **self._room(width),
        )
        self.load()

    @abstractmethod
    def _room(self, width: int) -> dict[str, Floats]:
        """The kernel's own room to work in."""

    @abstractmethod
    def encode(self, data: Any) -> Chunk:
        """Check the stream's next data. Nothing is changed."""

    @abstractmethod
    def stationary_start(self, model: M) -> Start:
        """The start for a model that has no initial law of its own."""

    @abstractmethod
    def predict(self, model: M, state: Floats, horizon: Any) -> Floats:
        """Rows of state probabilities after some more steps or time."""

    @abstractmethod
    def statistics(self, model: M, totals: Floats) -> dict[str, Any]:
        """The fields of `Statistics`, apart from the likelihood and the first state."""

    @abstractmethod
    def evidence(self, model: M, totals: Floats) -> dict[str, Evidence]:
        """What the totals say about each parameter but the initial law."""

    @abstractmethod
    def auxiliary(self, candidate: M, totals: Floats) -> float:
        """The expected log-likelihood of the path and the data under another model, the first state's term apart."""

    @abstractmethod
    def sweep(self, model: M, rows: Floats, law: Floats, opens: bool) -> Floats:
        """The totals of some rows alone, by the ordinary sweep. `law` is the filter before them."""

    @abstractmethod
    def tamed(self, rows: Floats, wild: Any) -> Floats:
        """The rows, with the wild ones made harmless."""

    def values_of(self, model: Model) -> Floats:
        return np.concatenate([*(model.free[name].ravel() for name in self.places), [1.0]])

    def free_of(self, values: Floats) -> Arrays:
        """The parameters by name. `values` may have a row for each of several models."""
        return {name: values[..., places] for name, places in self.places.items()}

    def model_of(self, values: Floats) -> M:
        return self.start.with_free(self.start.free | self.free_of(values))

    def load(self) -> None:
        """Take up new values."""
        online_steps.refresh(self.w.memory)

    def maximise(self) -> None:
        """The M-step, from settled totals."""
        online_steps.maximise(self.w.memory)

    def _fill(self, rows: Floats) -> None:
        self.w.inbox[: len(rows)] = rows

    def _sizes_for(self, count: int) -> Sizes | None:
        """A kernel compiled for a small model's sizes is twice as fast. Only bulk data repay the wait for it."""
        is_bulk = count >= (FAIR_CHUNK if self.w.seen >= LONG_STREAM else LONG_CHUNK)
        return self._sizes if is_bulk and self.n <= SMALL_MODEL else None

    @cached_property
    def _sizes(self) -> Sizes:
        return Sizes(self.w, "n", "laws", "width", "gathers", "channel", "components", "row_length", "entries")

    def run(self, rows: Floats, reports: list[Floats] | None = None, first: int = 0) -> None:
        """Take some rows, which are the chunk's from `first` on. Append their reports, if a list is given."""
        w, sizes = self.w, self._sizes_for(len(rows))
        for begin in range(0, len(rows), len(w.inbox)):
            self._fill(part := rows[begin : begin + len(w.inbox)])
            done = self.kernel(w.memory, len(part), reports is not None, sizes)
            if done < len(part):
                raise self._refusal(part[done], first + begin + done)
            if reports is not None:
                reports.append(w.outbox[:done].copy())

    def _refusal(self, row: Floats, number: int) -> InputError:
        """Why the kernel did not take a row."""
        return ImpossibleDataError(
            f"{self.noun.capitalize()} {number} has probability zero: the zeros in the model forbid it after what "
            "came before. Correct the data, or use a model that allows it."
        )

    @contextmanager
    def now(self) -> Iterator[None]:
        """Within this block the workspace also knows of the time that has passed since the last observation."""
        yield

    @property
    def state(self) -> Floats:
        return plain_law(self.w.law)

    @property
    def log_likelihood(self) -> float:
        return self.w.log_scale + math.log(self.w.scale)

    @property
    def totals(self) -> Floats:
        """Each column's expected value, in units of the next observation's weight."""
        w = self.w
        totals = self.state @ w.table[:, : w.size] if w.gathers else w.ledger.copy()
        totals[w.first_sum :] /= w.weight
        return totals

    def first_states(self) -> Floats:
        """The law of the first state, or of the state when the table was last marked."""
        return self.state @ self.w.table[:, self.w.first_sum - self.n : self.w.first_sum]

    def mark(self) -> None:
        """Let `first_states` follow the present state."""
        self.w.table[:, self.w.first_sum - self.n : self.w.first_sum] = np.eye(self.n)

    def restart(self, law: Floats, seen: int) -> None:
        """Put the filter back to where it was after `seen` observations."""
        self.w.law, self.w.seen, self.w.low, self.w.high = law, seen, 0, self.n

    def state_from_row(self, model: M, rows: Floats) -> Floats:
        """The state after each observation, from its row of `filter`."""
        return rows

    def row_from_state(self, row: Floats, smoothed: Floats) -> Floats:
        """A row of `smooth`, from that of `filter` and the smoothed law of the state after that observation."""
        return smoothed

    def summary(self, model: M) -> Statistics:
        with self.now():
            return Statistics(self.log_likelihood, self.first_states(), **self.statistics(model, self.totals))


def plain_law(law: Floats) -> Floats:
    """A filter in which tiny entries are logarithms, as plain numbers."""
    return np.where(law < 0, np.exp(np.minimum(law, 0.0)), law)
