"""Independent tasks, each with a seed of its own, so that the results do not depend on where they run."""

from collections.abc import Callable
from pickle import PicklingError
from typing import Any, TypeVar

import numpy as np

from bimarkov.arrays import Seed
from bimarkov.errors import InputError
from bimarkov.fitting.progress import Progress
from bimarkov.models import checks

Result = TypeVar("Result")


def map_seeded(
    task: Callable[[np.random.Generator], Result], count: int, rng: Seed, executor: Any, progress: Progress
) -> list[Result]:
    """Do the task `count` times: here, or on anything that has the `submit` of a `concurrent.futures` executor."""
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor is {executor!r}. Give one from concurrent.futures, such as a ProcessPoolExecutor.")
    streams = checks.generator(rng).spawn(count)
    futures = [] if executor is None else [executor.submit(task, stream) for stream in streams]
    results = []
    try:
        for result in (future.result() for future in futures) if futures else map(task, streams):
            results.append(result)
            progress.count("Replicate", len(results), count)
    except (PicklingError, AttributeError) as error:
        if "pickle" not in str(error):
            raise
        raise InputError(
            f"The work cannot go to another process: {error}. Define functions at a module's top level."
        ) from None
    finally:
        progress.clear()
        for future in futures:
            future.cancel()
    return results
