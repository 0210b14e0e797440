"""The accuracy of the diffusion solvers, and their orders of convergence.

Run `python -m benchmarks.studies.diffusion_orders`. Errors are root-mean-square errors of the conditional mean.
"""

from collections.abc import Callable, Sequence

import numpy as np

import bimarkov as bm
from tests.reference.diffusions import benes, kalman

DT, STEPS = 0.01, 1000
METHODS = ("grid", "galerkin", "particle")
LINEAR = bm.Diffusion(lambda s: -s, 2**0.5, lambda s: s)
BENES = bm.Diffusion(np.tanh, 1, lambda s: s, initial=0)
WELL = bm.Diffusion(lambda s: s - s**3, 1, lambda s: s)
ROOT = bm.Diffusion(lambda s: 2 * (10 - s), lambda s: 2 * np.sqrt(s), rate=lambda s: s)


def rms(errors: object) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def order(name: str, sizes: Sequence[int], errors: Callable[[int], object]) -> None:
    """Print the errors, and the power of the size as which they fall."""
    found = [rms(errors(size)) for size in sizes]
    slope = -np.polyfit(np.log(sizes), np.log(found), 1)[0]
    print(f"| {name} | {', '.join(map(str, sizes))} | {', '.join(f'{each:.1e}' for each in found)} | {slope:.1f} |")


def time_errors(per_unit: int, finest: int = 1600) -> np.ndarray:
    """Against the Kalman filter of a path that is sampled far more often."""
    fine = bm.Diffusion(LINEAR.drift, LINEAR.volatility, LINEAR.signal, dt=1 / finest).simulate(20 * finest, rng=0)
    model, every = bm.Diffusion(LINEAR.drift, LINEAR.volatility, LINEAR.signal, dt=1 / per_unit), finest // per_unit
    return model.filter(fine.reshape(-1, every).sum(axis=1)).mean - kalman(fine, 1 / finest).mean[every - 1 :: every]


def main() -> None:
    cases = {}
    print(f"| Problem | Truth | {' | '.join(METHODS)} |\n|---|---|--:|--:|--:|")
    for name, model, exact in (
        ("Ornstein-Uhlenbeck", LINEAR, kalman),
        ("Beneš", BENES, benes),
        ("double well", WELL, None),
        ("square-root intensity", ROOT, None),
    ):
        data = model.simulate(STEPS, rng=0)
        truth = (exact(data, DT) if exact else model.filter(data, size=2000)).mean
        cases[model] = data, truth
        errors = " | ".join(f"{rms(model.filter(data, method).mean - truth):.1e}" for method in METHODS)
        print(f"| {name} | {'closed form' if exact else 'a fine grid'} | {errors} |")

    def errors(model: bm.Diffusion, method: str, seeds: int = 1) -> Callable[[int], object]:
        data, truth = cases[model]
        return lambda size: [model.filter(data, method, size=size, rng=seed).mean - truth for seed in range(seeds)]

    print("\n| Solver and problem | Sizes | Errors | Order |\n|---|---|---|--:|")
    order("grid, Ornstein-Uhlenbeck", (128, 256, 512), errors(LINEAR, "grid"))
    order("grid, double well", (64, 128, 256), errors(WELL, "grid"))
    order("grid, square-root intensity", (64, 128, 256), errors(ROOT, "grid"))
    order("galerkin, Ornstein-Uhlenbeck", (6, 9, 12, 15), errors(LINEAR, "galerkin"))
    order("galerkin, double well", (20, 40, 80), errors(WELL, "galerkin"))
    order("particle, Ornstein-Uhlenbeck", (1000, 4000, 16000), errors(LINEAR, "particle", 4))
    order("steps in a unit of time", (25, 50, 100, 200), time_errors)


if __name__ == "__main__":
    main()
