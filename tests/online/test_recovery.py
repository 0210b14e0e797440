"""Freak stretches, and the figures that the defaults must reach."""

import numpy as np
import pytest

import bimarkov as bm
from benchmarks.studies.online import MMPP, gap, mmpp
from examples import causal_experiment
from streams import MODELS, assert_same_state, fed, record

LONG = 30_000
GAUSSIAN = ["hidden-gaussian", "hidden-vectors", "hidden-autoregression"]
FREAKS = [
    *((name, "an outlier", lambda like: np.full_like(like[:1], 1e200)) for name in GAUSSIAN),
    *((name, "missing", lambda like: np.full_like(like[:5000], np.nan)) for name in GAUSSIAN[:2]),
    *((name, "constant", lambda like: np.full_like(like[:5000], 0.5)) for name in GAUSSIAN),
    ("hidden-gaussian", "a level away", lambda _: np.random.default_rng(0).normal(1, 1, LONG)),
    ("hidden-poisson", "an outlier", lambda _: [10**12]),
    ("hidden-poisson", "constant", lambda _: np.zeros(LONG)),
    ("discrete", "a level away", lambda _: ["idle"] * LONG),
    ("mmpp", "a silence", lambda _: [1e12]),
    ("mmpp", "the longest silence", lambda _: [1e300]),
    ("mmpp", "a stuck clock", lambda _: np.zeros(LONG)),
    ("mmpp", "a phase away", lambda _: np.random.default_rng(0).exponential(1, LONG)),
    ("phase-type", "a silence", lambda _: [1e12]),
]


@pytest.mark.parametrize(("name", "stretch"), [pytest.param(name, f, id=f"{name}, {what}") for name, what, f in FREAKS])
def test_recovery(name, stretch):
    truth, online = MODELS[name], fed(bm.OnlineEM(MODELS[name]), record(name, 5000))
    online.update(stretch(record(name, 5000)))
    for seed in (1, 2)[: 1 + (name not in GAUSSIAN[1:])]:
        online.update(record(name, 30_000, seed))
    assert np.isfinite([online.log_likelihood, *online.state]).all()
    assert gap(online.model, truth, record(name, 20_000, 3)) < 3


@pytest.mark.parametrize(("name", "wild"), [("hidden-gaussian", 1e30), ("mmpp", 1e12)])
def test_batches_set_a_wild_observation_aside(name, wild):
    online = fed(bm.OnlineEM(MODELS[name], batch=256), record(name, 5000))
    online.update(wild)
    assert gap(fed(online, record(name, 20_000)).model, MODELS[name], record(name, 20_000, 3)) < 3


def test_an_offset_costs_no_digits():
    start, y = MODELS["hidden-gaussian"], record("hidden-gaussian", 5000)
    moved = start.with_free(start.free | {"means": start.channel.means + 1e8})
    variances = [
        fed(bm.OnlineEM(model), data).model.channel.variances for model, data in ((start, y), (moved, y + 1e8))
    ]
    np.testing.assert_allclose(*variances, rtol=1e-6)


@pytest.mark.parametrize(
    ("truth", "draw", "most"),
    [(causal_experiment.TRUTH, causal_experiment.far, 1), (MMPP, lambda _: mmpp([3, 3, 15, 8]), 0.1)],
)
def test_the_default_from_far_starts(truth, draw, most):
    gaps = []
    for rng in np.random.default_rng(5).spawn(9):
        start, data = draw(rng), truth.simulate(100_000, rng)
        online = fed(bm.OnlineEM(start), data)
        gaps.append(gap(online.model, truth, truth.simulate(100_000, rng)))
    assert np.median(gaps) < most
    # Long chunks go to a kernel that is compiled for the model's sizes, and short ones to the general kernel.
    assert_same_state(fed(bm.OnlineEM(start), data, range(9999, 100_000, 9999)), online)


def test_a_long_stream_of_short_chunks_gets_the_kernel_for_its_sizes():
    gaps, online, sized = MMPP.simulate(200_000, rng=0).gaps, bm.OnlineEM(MMPP), []
    kernel = online._live.kernel
    online._live.kernel = lambda *arguments: sized.append(arguments[-1] is not None) or kernel(*arguments)
    assert_same_state(fed(online, gaps, range(10_000, 200_000, 10_000)), fed(bm.OnlineEM(MMPP), gaps))
    assert (sized[0], sized[-1]) == (False, True)


def test_the_papers_experiment_runs(tmp_path, capsys):
    causal_experiment.main(["--runs", "2", "--samples", "3000", "--output", str(tmp_path / "figure.png")])
    assert capsys.readouterr().out.count("| causal, default | ") == 2
    assert (tmp_path / "figure.png").stat().st_size > 10_000


def test_ties_are_refused_once_they_drive_a_rate_away():
    truth = bm.MMPP([[-0.3, 0.3], [0.6, -0.6]], rates=[6, 1])
    stamps, online = np.cumsum(truth.simulate(20_000, rng=0).gaps), bm.OnlineEM(truth)
    with pytest.raises(bm.InputError, match="gaps are zero"):
        online.update(np.diff(stamps.round()))
    with pytest.raises(bm.InputError, match="gaps are zero"):  # a fine clock, and lines that were logged twice
        online.update(np.diff(np.repeat(stamps, 1 + (np.arange(len(stamps)) % 2 == 0))))
    online.update(np.diff(stamps.round(1)))  # a quarter of these are ties
    np.testing.assert_allclose(online.model.rates, truth.rates, rtol=0.1)
