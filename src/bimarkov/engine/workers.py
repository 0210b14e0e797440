"""Other processes and machines: a `concurrent.futures` executor or a Dask client, behind one `map`.

What many tasks need is *placed* on the workers once. It stays here too, so the loss of a worker costs only time.
"""

from __future__ import annotations

import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import cloudpickle

from bimarkov.engine.threads import alone, thread_count
from bimarkov.errors import InputError

ATTEMPTS = 4
ABSENT = b""

current: ContextVar[Workers | None] = ContextVar("workers", default=None)
"""The workers that long sweeps and races of starts should use."""
_held: dict[str, dict[int, Any]] = {}  # in an executor's process: what the latest caller has placed


@dataclass(eq=False)
class Placed:
    """Something that tasks share. `make` builds it when it must be sent, so no second copy waits here."""

    make: Callable[[], Any]
    token: int = field(default_factory=lambda: uuid.uuid4().int)
    future: Any = None


class Workers:
    """An executor. Its processes cannot be addressed, so each asks for what it lacks, and keeps that."""

    def __init__(self, executor: Any) -> None:
        self.executor, self.name, self.broken = executor, uuid.uuid4().hex, False
        self.placed: dict[Any, Any] = {}
        """For callers to remember what they have placed, for as long as these workers are in use."""

    @property
    def count(self) -> int:
        """About how many tasks can run at once."""
        return thread_count()

    def map(self, tasks: Sequence[tuple[Placed, Callable[[Any], Any]]]) -> Iterator[Any]:
        """The result of each function on its placed thing, in order."""
        futures = [self._submit(placed, work, again=False) for placed, work in tasks]
        try:
            for number, (placed, work) in enumerate(tasks):
                for _ in range(ATTEMPTS):
                    answer = futures[number] and self._answer(futures[number])
                    if answer or self.broken:
                        break
                    futures[number] = self._submit(placed, work, again=True)
                    self._mend(tasks, futures, number)
                yield pickle.loads(answer) if answer else _work_alone(work, placed.make())
        finally:
            for future in futures:
                if future and not future.done():
                    future.cancel()

    def _mend(self, tasks: Sequence[tuple[Placed, Callable[[Any], Any]]], futures: list[Any], after: int) -> None:
        """Send again all the later tasks that have failed likewise, or they would run one at a time."""
        for number, future in enumerate(futures[after + 1 :], after + 1):
            if future and future.done() and not self._answer(future):
                futures[number] = self._submit(*tasks[number], again=True)

    def _submit(self, placed: Placed, work: Callable[[Any], Any], again: bool) -> Any:
        if self.broken:
            return None
        is_new, placed.future = placed.future is None, True
        thing = cloudpickle.dumps(placed.make()) if is_new or again else None
        try:
            return self.executor.submit(_run_with_held, self.name, placed.token, thing, cloudpickle.dumps(work))
        except BrokenExecutor:
            return self._give_up()

    def _answer(self, future: Any) -> bytes | None:
        try:
            return future.result()
        except BrokenExecutor:
            return self._give_up()

    def _give_up(self) -> Any:
        if not self.broken:
            warnings.warn("A worker died and broke its executor, so the rest runs in this process.", RuntimeWarning, 2)
        self.broken = True


class DaskWorkers(Workers):
    """A Dask client. Each placed thing lives on one worker, and its tasks go there."""

    @property
    def count(self) -> int:
        return max(1, sum(self.executor.nthreads().values()))

    def _submit(self, placed: Placed, work: Callable[[Any], Any], again: bool) -> Any:
        if placed.future is None or placed.future.status in ("lost", "cancelled", "error"):
            [sent] = self.executor.scatter([cloudpickle.dumps(placed.make())], hash=False)
            placed.future = self.executor.submit(pickle.loads, sent, pure=False)
        return self.executor.submit(_run, placed.future, cloudpickle.dumps(work), pure=False)

    def _answer(self, future: Any) -> bytes | None:
        from distributed import KilledWorker

        try:
            return future.result()
        except (CancelledError, KilledWorker):
            return None


@contextmanager
def using(executor: Any) -> Iterator[Workers | None]:
    """Make an executor or a Dask client the current workers. None stands for none."""
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor is {executor!r}. Give one from concurrent.futures, or a Dask client.")
    workers = None if executor is None else (DaskWorkers if hasattr(executor, "scatter") else Workers)(executor)
    token = current.set(workers)
    try:
        yield workers
    finally:
        current.reset(token)
        if workers:
            workers.placed.clear()
            _held.pop(workers.name, None)  # threads hold things in this very process


def _work_alone(work: Callable[[Any], Any], thing: Any) -> Any:
    """Do a task without handing any of it out again."""
    with using(None):
        return work(thing)


def _run(thing: Any, work: bytes) -> bytes:
    with alone():  # the other workers have the other cores
        return cloudpickle.dumps(_work_alone(pickle.loads(work), thing))


def _run_with_held(caller: str, token: int, thing: bytes | None, work: bytes) -> bytes:
    for other in _held.keys() - {caller}:
        _held.pop(other, None)
    held = _held.setdefault(caller, {})
    if thing is not None:
        held[token] = pickle.loads(thing)
    return _run(held[token], work) if token in held else ABSENT
