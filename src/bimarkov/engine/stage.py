"""What the sweep multiplies by. A *step* takes the state vector through one observation, in one or more stages."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from bimarkov.engine.jit import inline, kernel_method
from bimarkov.engine.lanes import Lanes, like, plain, where
from bimarkov.engine.precision import Numbers
from bimarkov.engine.rows import Rows, add_to, rows_like


class Stage(Protocol):
    """A non-negative linear map that depends on the observation. Each is a named tuple, so that kernels can take it.

    `advance` and `retreat` are compiled into the sweep. They work on a *tape* of rows: `advance` finds its input on
    top of the tape, and pushes whatever it will need again and then its output. `retreat` finds the backward vector
    in place of that output, and leaves its own in place of the input. `seen` holds the observation: its kind in row
    0, and its values after that.

    One stage of a step may also be a `NoteTaker`, and one a `Bundler`.
    """

    @property
    def sum_count(self) -> int:
        """How many running sums `retreat` adds to."""

    def tape_rows(self, n: int) -> int:
        """The most rows that `advance` pushes, for vectors of length n."""

    @kernel_method
    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        """Return the output, and the logarithm of a factor that was left out of it."""

    @kernel_method
    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        """Add this observation's part of the gradient to the totals, and return the place of the input."""

    def gradient(self, totals: Numbers) -> Any:
        """The gradient of the log-likelihood with respect to what the stage was made from."""

    def widened(self) -> Stage:
        """The same stage in wide numbers."""


class NoteTaker(Protocol):
    """The sweep advances twice through an observation. A stage may do once, first, what does not need the vector."""

    def note_rows(self) -> int:
        """How many rows of `notes` it keeps on each observation."""

    @kernel_method
    def take_notes(self, seen: Rows, spare: Rows) -> Lanes:
        """Write the notes, and return the logarithm of a factor that was left out of them."""
        return plain(0.0)


class Bundler(Protocol):
    """A step's last stage may keep its sums in `bundles`, if it adds to them for one lane at a time."""

    @kernel_method
    def bundled_sums(self) -> int:
        """How many sums it keeps so: all, or none."""
        return 0


def note_rows(stage: Stage) -> int:
    """How many rows of notes a stage keeps for each observation."""
    return int(stage.note_rows()) if hasattr(stage, "note_rows") else 0


@inline
def notes(seen: Rows, tape: Rows, count: int) -> Rows:
    """A stage's notes on an observation. They lie just before it, and are numbers of the tape's kind."""
    return rows_like(tape, seen) - count


@inline
def take_notes(stage: Any, seen: Rows, spare: Rows) -> Lanes:
    """Let a stage write its notes, if it keeps any."""
    return stage.take_notes(seen, spare)


@inline
def bundled_sums(stage: Any) -> int:
    """How many of a step's sums, at their end, are kept in bundles."""
    count: int = stage.bundled_sums()
    return count


class Pair(NamedTuple):
    """One stage and then another. Its gradient is the pair of theirs."""

    before: Stage
    after: Stage
    sum_count: int

    @classmethod
    def of(cls, before: Stage, after: Stage) -> Pair:
        return cls(before, after, before.sum_count + after.sum_count)

    def tape_rows(self, n: int) -> int:
        return self.before.tape_rows(n) + self.after.tape_rows(n)

    def note_rows(self) -> int:
        return note_rows(self.before) + note_rows(self.after)

    def bundled_sums(self) -> int:
        return bundled_sums(self.after)

    def take_notes(self, seen: Rows, spare: Rows) -> Lanes:
        return take_notes(self.before, seen, spare) + take_notes(self.after, seen, spare)

    def advance(self, seen: Rows, x: Rows, n: int) -> tuple[Rows, Lanes]:
        between, shift = self.before.advance(seen, x, n)
        y, more = self.after.advance(seen, between, n)
        return y, shift + more

    def retreat(self, seen: Rows, y: Rows, n: int, totals: Rows) -> Rows:
        between = self.after.retreat(seen, y, n, totals + self.before.sum_count)
        return self.before.retreat(seen, between, n, totals)

    def gradient(self, totals: Numbers) -> tuple[Any, Any]:
        split = self.before.sum_count
        return self.before.gradient(totals[:split]), self.after.gradient(totals[split:])

    def widened(self) -> Pair:
        return Pair.of(self.before.widened(), self.after.widened())


@inline
def dot(x: Rows, matrix: Rows, stride: int, n: int) -> Lanes:
    """A vector times a matrix's column (stride n) or row (stride 1)."""
    total = x[0] * matrix[0]
    for i in range(1, n):
        total += x[i] * matrix[i * stride]
    return total


@inline
def dot_back(weight: Lanes, beta: Rows, row: Rows, n: int, totals: Rows) -> Lanes:
    """A matrix's row times the backward vector. On the way, add `weight * beta`, the row's gradient, to the totals."""
    total = like(beta[0], 0.0)
    for j in range(n):
        entry = beta[j]
        total += entry * row[j]
        add_to(totals, j, weight * entry)
    return total


@inline
def vector_sum(x: Rows, n: int) -> Lanes:
    total = x[0]
    for i in range(1, n):
        total += x[i]
    return total


@inline
def overwrite(target: Rows, i: int, mask: Lanes, value: Lanes) -> None:
    """Set `target[i]` in some lanes. Adding zero keeps LLVM from choosing a masked store, which is slow on AMD."""
    target[i] = where(mask, value, target[i] + 0.0)


@inline
def copy(target: Rows, source: Rows, n: int) -> None:
    for i in range(n):
        target[i] = source[i]
