"""Independent tasks, each with a seed of its own, so that the results do not depend on where they run."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np

from bimarkov.arrays import Seed
from bimarkov.engine.workers import Placed, using
from bimarkov.fitting.progress import Progress
from bimarkov.models import checks

Result = TypeVar("Result")


def map_seeded(
    task: Callable[[np.random.Generator], Result], count: int, rng: Seed, executor: Any, progress: Progress
) -> list[Result]:
    """Do the task `count` times: here, or on a `concurrent.futures` executor or a Dask client."""
    streams, placed, results = checks.generator(rng).spawn(count), Placed(lambda: task), []
    with using(executor) as team:
        calls = [(placed, methodcaller("__call__", stream)) for stream in streams]
        try:
            for result in team.map(calls) if team else map(task, streams):
                results.append(result)
                progress.count("Replicate", len(results), count)
        finally:
            progress.clear()
    return results
