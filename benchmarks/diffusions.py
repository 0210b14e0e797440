"""Hidden diffusions, beside the bootstrap filter of the package `particles` at equal error.

Install the peer with `pip install --no-deps particles` and `pip install joblib scikit-learn`.

Errors are root-mean-square errors of the conditional mean. Our default is more accurate than the peer can be made in
any reasonable time, so the peer is given an easier target: it gets the fewest particles that reach `TARGET`.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import bimarkov as bm
from benchmarks.harness import Row, Unavailable, compare, seconds

DT, STEPS = 0.01, 2000
TARGET = 0.01  # in standard deviations of the stationary law
SEEDS = 3


class Problem(NamedTuple):
    """A model, and the same one for the peer: the laws of the first state, of the next one, and of an observation."""

    name: str
    model: bm.Diffusion
    first: Callable[[], Any]
    move: Callable[[np.ndarray], Any]
    observe: Callable[[np.ndarray], Any]


def problems(laws: Any) -> Iterator[Problem]:
    """The peer takes one exact or Euler step for each observation, which is its cheapest choice."""

    def in_noise(x: np.ndarray) -> Any:
        return laws.Normal(x * DT, DT**0.5)

    decay = np.exp(-DT)
    yield Problem(
        "Ornstein-Uhlenbeck",
        bm.Diffusion(lambda s: -s, 2**0.5, lambda s: s),
        laws.Normal,
        lambda x: laws.Normal(decay * x, (1 - decay**2) ** 0.5),
        in_noise,
    )
    yield Problem(
        "double well",
        bm.Diffusion(lambda s: s - s**3, 1, lambda s: s, initial=0),
        lambda: laws.Normal(0, DT**0.5),
        lambda x: laws.Normal(x + (x - x * x * x) * DT, DT**0.5),
        in_noise,
    )
    yield Problem(
        "square-root intensity",
        bm.Diffusion(lambda s: 10 - s, lambda s: np.sqrt(2 * s), rate=lambda s: s),
        lambda: laws.Gamma(10, 1),
        lambda x: laws.Normal(x + (10 - x) * DT, np.sqrt(2 * DT * np.abs(x))),
        lambda x: laws.Poisson(np.abs(x) * DT),
    )


def bootstrap(problem: Problem, values: np.ndarray, count: int) -> np.ndarray:
    """The peer's conditional means."""
    from particles import SMC, collectors, state_space_models

    class Model(state_space_models.StateSpaceModel):
        def PX0(self) -> Any:
            return problem.first()

        def PX(self, t: int, xp: np.ndarray) -> Any:
            return problem.move(xp)

        def PY(self, t: int, xp: np.ndarray, x: np.ndarray) -> Any:
            return problem.observe(x)

    flow = state_space_models.Bootstrap(ssm=Model(), data=values)
    run = SMC(fk=flow, N=count, resampling="systematic", collect=[collectors.Moments()])
    run.run()
    return np.array([moments["mean"] for moments in run.summaries.moments])


def measure(problem: Problem, steps: int, target: float) -> Row:
    model = problem.model
    data = model.simulate(steps, rng=0)
    values = data.counts if isinstance(data, bm.Counts) else data
    truth = model.filter(data, size=1000).mean
    scale = model.predict(data, 20).variance[0] ** 0.5

    def error(means: np.ndarray) -> float:
        return float(np.sqrt(np.mean((means - truth) ** 2)) / scale)

    np.random.seed(0)  # noqa: NPY002  The peer draws from the global generator.
    for count in (round(1000 * 2 ** (rung / 2)) for rung in range(16)):
        reached = np.mean([error(bootstrap(problem, values, count)) for _ in range(SEEDS)])
        if reached <= target:
            break
    peer = seconds(lambda: bootstrap(problem, values, count), 3, warm=False)
    row = compare(f"Filter, {problem.name}, {steps:,} steps", lambda: model.filter(data), peer)
    ours = error(model.filter(data).mean)
    return row._replace(note=f"our error {ours:.1g}; the peer's {reached:.2g} with {count:,} particles")


def rows(steps: int = STEPS, target: float = TARGET) -> Iterator[Row]:
    try:
        from particles import distributions
    except ImportError:
        raise Unavailable("the package particles is not installed. See benchmarks/diffusions.py.") from None
    for problem in problems(distributions):
        yield measure(problem, steps, target)
