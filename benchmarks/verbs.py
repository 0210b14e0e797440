"""Every verb for every family, and for awkward shapes."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import bimarkov as bm
from benchmarks.harness import command, duration, extra_megabytes, print_grid, ratio, seconds
from benchmarks.peers import hmmlearn_fit
from benchmarks.shapes import FAMILIES, SHAPES

SMALL, USUAL, LARGE, SHORT = 1000, 100_000, 1_000_000, 50


def iterate(model: bm.Model, data: object, iterations: int = 4) -> None:
    bm.fit(data, model, method="em", max_iter=iterations, tol=0)


def _timed(work: Callable[[], object], per: float = 1) -> float:
    """The median of three runs, or of one if that is slow. The kernels must be compiled already."""
    once = seconds(work, 1, warm=False)
    return (once if once > 0.5 else seconds(work, 3, warm=False)) / per


def _verbs(model: bm.Model, n: int) -> dict[str, Callable[[], object]]:
    data = model.simulate(n, rng=0)
    verbs = {name: partial(getattr(model, name.lower()), data) for name in ("Filter", "Smooth", "Decode", "Predict")}
    first = {"Simulate": partial(model.simulate, n), "Likelihood": partial(model.log_likelihood, data)}
    return first | verbs | {"Gradient": partial(model.gradient, data)}


def _against_hmmlearn(model: bm.Model, n: int) -> str:
    with suppress(AttributeError, bm.InputError):  # it has no such model
        if model.dt is None:
            y = model.simulate(n, rng=0)
            return ratio(hmmlearn_fit(model, [y], 4, 1), _timed(partial(iterate, model, y)))
    return ""


def _in_python(models: dict[str, bm.Model]) -> Iterator[dict[str, str]]:
    for name, model in models.items():
        large = LARGE if len(model.links) < 50 else USUAL
        for work in _verbs(model, large // 10).values():
            work()
        times = {verb: _timed(work, large) for verb, work in _verbs(model, large).items()}
        iterate(model, model.simulate(SMALL, rng=0))  # short records have kernels of their own
        sweep = {n: _timed(partial(iterate, model, model.simulate(n, rng=0)), 5) for n in (SMALL, large // 10, large)}
        many = [model.simulate(SHORT, rng=seed) for seed in range(USUAL // SHORT)]
        yield (
            {"Model": name}
            | {verb: f"{1e9 * time:.0f}" for verb, time in times.items()}
            | {
                "EM, short records": f"{1e9 * _timed(partial(iterate, model, many), 5 * USUAL):.0f}",
                "EM on 1,000": duration(sweep[SMALL]),
                "Tenfold": ratio(sweep[large], sweep[large // 10]),
                "hmmlearn": _against_hmmlearn(model, large),
            }
        )


def _through_the_command(folder: Path) -> Iterator[dict[str, str]]:
    saved, table, output = folder / "model.json", folder / "data.csv", folder / "out.csv"
    for name, model in FAMILIES.items():
        model.save(saved)
        calls = {
            "simulate": ("simulate", saved, "-n", LARGE, "-o", table),
            "score": ("score", saved, table),
            "decode": ("decode", saved, table, "-o", output),
            "predict": ("predict", saved, table),
            "fit --start": ("fit", table, "--start", saved),
        }
        row = {verb: duration(seconds(partial(command, *call), 1, warm=False)) for verb, call in calls.items()}
        data = model.simulate(LARGE, rng=0)
        yield {"Model": name} | row | {"Fit's memory": f"{extra_megabytes(partial(bm.fit, data, model)):.0f} MB"}


def report() -> None:
    print(
        "Nanoseconds an observation, on a million (100,000 at 50 states) or on 2,000 records of 50. Tenfold is EM's\n"
        "time over that on a tenth of the data. The last column is hmmlearn's time for four iterations over ours.\n"
    )
    print_grid(_in_python(FAMILIES | SHAPES))
    print("\nThe whole command on a million observations, with start-up, reading and writing.\n")
    with tempfile.TemporaryDirectory() as folder:
        print_grid(_through_the_command(Path(folder)))
    print(f"\nStart-up alone, as in `bimarkov --help`, takes {duration(seconds(lambda: command('--help')))}.")
