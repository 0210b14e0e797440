"""Running kernels on several cores. They release the GIL, so ordinary threads do, and those survive a fork."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from bimarkov.errors import InputError

Task = TypeVar("Task")
_is_alone = ContextVar("alone", default=False)


def thread_count() -> int:
    """`BIMARKOV_THREADS` if it is set, and otherwise the cores that this process may use."""
    setting = "1" if _is_alone.get() else os.environ.get("BIMARKOV_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"BIMARKOV_THREADS is {setting!r}. Set it to a whole number from 1 up, or unset it.")
    return int(setting)


@contextmanager
def alone() -> Iterator[None]:
    """Keep what this thread does to this thread."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, "bimarkov")  # a thread starts only when all the others are busy


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def for_each(work: Callable[[Task], object], tasks: Iterable[Task]) -> None:
    """Do every task, in any order. This thread takes part, so Ctrl-C is heard between tasks."""
    queue = deque(tasks)

    def drain() -> None:
        while True:
            try:
                task = queue.popleft()
            except IndexError:
                return
            work(task)

    if len(queue) < 2:
        drain()
        return
    helpers = [_pool().submit(drain) for _ in range(min(thread_count(), len(queue)) - 1)]
    try:
        drain()
    finally:
        queue.clear()
        wait(helpers)
    for helper in helpers:
        helper.result()
