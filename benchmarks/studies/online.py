"""How well the online estimators learn. A gap is the truth's held-out log-likelihood less the estimate's.

python -m benchmarks.studies.online [gaps] [recursions] [tracking] [batches] [recovery] [endurance] [--seeds 20]
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

import bimarkov as bm
from benchmarks.harness import extra_megabytes
from examples.causal_experiment import TRUTH, H, far, hidden, near

LENGTH = 100_000
SLOW_H = np.eye(6) + (H - np.eye(6)) / 10


def switching(up: float, down: float) -> list[list[float]]:
    return [[-up, up], [down, -down]]


def mmpp(values: Iterable[float]) -> bm.MMPP:
    up, down, *rates = values
    return bm.MMPP(switching(up, down), rates)


MMPP = mmpp([0.3, 0.6, 6, 1])


def jittered(model: bm.Model, rng: np.random.Generator, spread: float = 0.3) -> bm.Model:
    return model.with_free({name: x * np.exp(spread * rng.normal(size=x.shape)) for name, x in model.free.items()})


def sticky(states: int, channel: bm.Channel, rng: np.random.Generator, stay: float = 0.9) -> bm.HiddenChain:
    P = stay * np.eye(states) + (1 - stay) * rng.dirichlet(np.ones(states), states)
    return bm.HiddenChain(bm.DiscreteChain(P), channel)


def problems() -> dict[str, tuple[bm.Model, Callable[[np.random.Generator], bm.Model]]]:
    """Each truth, and how to draw a start. Those after the first six played no part in choosing the defaults."""
    fixed = np.random.default_rng(0)
    dwells = bm.ContinuousChain([[-1.2, 0.2, 1, 0], [0.5, -15.5, 0, 15], [2, 0, -2.3, 0.3], [0, 9, 0.6, -9.6]], 2)
    three = bm.MMPP([[-0.02, 0.01, 0.01], [0.1, -0.3, 0.2], [1, 1, -2]], [0.5, 5, 60])
    return {
        "A, near": (TRUTH, near),
        "A, far": (TRUTH, far),
        "B, near": (hidden(SLOW_H), partial(near, H=SLOW_H, share=0.02)),
        "B, far": (hidden(SLOW_H), far),
        "MMPP, near": (MMPP, partial(jittered, MMPP)),
        "MMPP, far": (MMPP, partial(jittered, mmpp([3, 3, 15, 8]))),
        "MMPP of 3 phases": (three, partial(jittered, bm.MMPP(np.ones((3, 3)) - 3 * np.eye(3), [2, 6, 15]))),
        "Dwells, 2 + 2 phases": (dwells, partial(jittered, dwells, spread=1.5)),
        "Gaussian, 4 states": (
            sticky(4, bm.Gaussian([0, 2, 4, 6], [1, 0.5, 1, 2]), fixed),
            partial(sticky, 4, bm.Gaussian([-1, 1, 5, 9], 4), stay=0),
        ),
        "Poisson, 3 states": (
            sticky(3, bm.Poisson([1, 5, 12]), fixed),
            partial(sticky, 3, bm.Poisson([3, 4, 6]), stay=0),
        ),
        "Autoregression": (
            sticky(2, bm.Autoregression([0, 1], [0.9, -0.3], [0.3, 1]), fixed),
            partial(sticky, 2, bm.Autoregression([-1, 2], [0, 0], 3), stay=0),
        ),
    }


def gap(model: bm.Model, truth: bm.Model, held_out: object) -> float:
    """In thousandths of a nat."""
    return 1000 * (truth.log_likelihood(held_out) - model.log_likelihood(held_out)) / len(held_out)


def learned(learner: bm.online.Learner, *chunks: object) -> bm.Model:
    for chunk in chunks:
        learner.update(chunk)
    return learner.model


def table(corner: str, names: Iterable[str], rows: Iterable[tuple[str, np.ndarray]]) -> None:
    """Each row's array has a line for each seed. A cell is the median, and then the worst."""
    names = list(names)
    print(f"\n| {corner} | {' | '.join(names)} |\n|---{'|--:' * len(names)}|")
    for name, found in rows:
        pairs = zip(np.median(found, axis=0), np.max(found, axis=0), strict=True)
        cells = (f"{float(f'{middle:.2g}'):g} ({float(f'{worst:.2g}'):g})" for middle, worst in pairs)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def compare(cases: dict, learners: dict[str, Callable], seeds: int, length: int = LENGTH) -> None:
    def gaps_of(truth: bm.Model, draw: Callable, rng: np.random.Generator) -> list[float]:
        start, data, held_out = draw(rng), truth.simulate(length, rng), truth.simulate(LENGTH, rng)
        return [gap(learned(make(start), data), truth, held_out) for make in learners.values()]

    rows = ((name, [gaps_of(*case, rng) for rng in streams(seeds)]) for name, case in cases.items())
    table("Model", learners, rows)


def streams(seeds: int) -> list[np.random.Generator]:
    return np.random.default_rng(1).spawn(seeds)


def gaps(seeds: int) -> None:
    schemes = {"default": {}, "exponent=0.7": {"exponent": 0.7}, "exponent=1": {"exponent": 1}}
    schemes |= {"forgetting=0.999": {"forgetting": 0.999}}
    compare(problems(), {name: partial(bm.OnlineEM, **options) for name, options in schemes.items()}, seeds)


def recursions(seeds: int) -> None:
    learners = {each.__name__: each for each in (bm.OnlineEM, bm.ScoreRecursion, bm.RydenRecursion, bm.LindgrenHolst)}
    compare({name: case for name, case in problems().items() if name.startswith("MMPP,")}, learners, seeds)


def batches(seeds: int) -> None:
    learners = {"exact": bm.OnlineEM} | {
        f"batch={size}": partial(bm.OnlineEM, batch=size) for size in (256, 1024, 4096)
    }
    cases = {name: case for name, case in problems().items() if name in ("A, far", "MMPP, far")}
    for n in (8, 20):
        truth = sticky(n, bm.Gaussian(2.0 * np.arange(n), 1), np.random.default_rng(n))
        cases[f"Gaussian, {n} states"] = truth, partial(sticky, n, bm.Gaussian(2.0 * np.arange(n) + 0.5, 2), stay=0.5)
    compare(cases, learners, seeds)


def tracking(seeds: int) -> None:
    """The loss is against the model that is true at the time, and is scored before each observation is learned from."""

    def gaussian(x: float) -> bm.HiddenChain:
        P = [[0.9 - 0.1 * x, 0.1 + 0.1 * x], [0.2 - 0.1 * x, 0.8 + 0.1 * x]]
        return bm.HiddenChain(bm.DiscreteChain(P), bm.Gaussian([0.5 * x, 2.5 + x], [1, 0.5 + x]))

    def arrivals(x: float) -> bm.MMPP:
        return mmpp([0.3 + 0.3 * x, 0.6, 6 + 9 * x, 1 + x])

    steps = np.arange(200) / 200
    courses = {
        "no change": 0 * steps,
        "slow drift": steps,
        "quick drift": np.sin(5 * np.pi * steps) ** 2,
        "sudden change": 1.0 * (steps >= 0.5),
    }
    schemes = {"default": {}, "average=False": {"average": False}}
    schemes |= {f"forgetting={factor}": {"forgetting": factor} for factor in (0.9999, 0.999, 0.99)}

    def losses(family: Callable, course: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        learners, result = [bm.OnlineEM(family(course[0]), **options) for options in schemes.values()], []
        for truth in map(family, course):
            chunk, held_out = truth.simulate(500, rng), truth.simulate(2000, rng)
            best = truth.log_likelihood(held_out)
            result.append([(best - learned(each, chunk).log_likelihood(held_out)) / 2 for each in learners])
        return np.array(result)

    def rows() -> Iterator[tuple[str, np.ndarray]]:
        for label, family in (("Gaussian", gaussian), ("MMPP", arrivals)):
            for name, course in courses.items():
                found = np.array([losses(family, course, rng) for rng in streams(seeds)])
                yield f"{label}, {name}", found[:, 100:].mean(axis=1)
            caught = found[:, 100:] < found[:, 100:101, :1] / 10
            yield (
                f"{label}, observations to catch up",
                500 * np.where(caught.any(axis=1), caught.argmax(axis=1) + 1, np.inf),
            )

    table("Course", schemes, rows())


def recovery(seeds: int) -> None:
    """20,000 good observations, a freak stretch, and 100,000 more good ones."""
    million = 10**6
    freaks = {
        "nothing": (TRUTH, lambda _: [np.nan]),
        "a sample of 1e200": (TRUTH, lambda _: [1e200]),
        "a million NaN": (TRUTH, lambda _: np.full(million, np.nan)),
        "a million samples of 0.5": (TRUTH, lambda _: np.full(million, 0.5)),
        "a level away for a million samples": (TRUTH, lambda rng: rng.normal(size=million)),
        "MMPP: a gap of 1e9": (MMPP, lambda _: [1e9]),
        "MMPP: 10,000 gaps of 0": (MMPP, lambda _: np.zeros(10_000)),
        "MMPP: a phase away for a million events": (MMPP, lambda rng: rng.exponential(1 / 6, million)),
    }

    def gaps_of(truth: bm.Model, freak: Callable, rng: np.random.Generator) -> list[float]:
        online, held_out = bm.OnlineEM(truth), truth.simulate(LENGTH, rng)
        learned(online, truth.simulate(20_000, rng), freak(rng), truth.simulate(20_000, rng))
        soon = gap(online.current, truth, held_out)
        online.update(truth.simulate(80_000, rng))
        return [soon, gap(online.current, truth, held_out), gap(online.model, truth, held_out)]

    rows = ((name, [gaps_of(*case, rng) for rng in streams(seeds)]) for name, case in freaks.items())
    table("After", ["`current`, 20,000 on", "`current`, 100,000 on", "`model`, 100,000 on"], rows)


def endurance(_: int) -> None:
    for name, truth, start in (("A", TRUTH, far(np.random.default_rng(0))), ("MMPP", MMPP, mmpp([3, 3, 15, 8]))):
        online, rng = bm.OnlineEM(start), np.random.default_rng(0)

        def feed(chunks: int, online: bm.OnlineEM = online, truth: bm.Model = truth, rng: object = rng) -> None:
            for _ in range(chunks):
                online.update(truth.simulate(LENGTH, rng))

        feed(10)
        memory, (_, state) = max(extra_megabytes(partial(feed, 990)), 0), online.snapshot()
        finite = all(np.isfinite(state[field]).all() for field in ("table", "values", "average", "log_scale", "law"))
        found = gap(online.model, truth, truth.simulate(10 * LENGTH, rng))
        print(
            f"{name}: {online.observations:,} observations, {memory:.0f} MB more, all finite: {finite}, gap {found:.3f}"
        )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (gaps, recursions, tracking, batches, recovery, endurance)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", choices=list(studies))
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    for name in options.names or studies:
        studies[name](options.seeds)
