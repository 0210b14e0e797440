import numpy as np
import pytest
from scipy.integrate import quad

import bimarkov as bm
from bimarkov.engine.job import GRADIENT
from bimarkov.engine.sweep import Request, sweep
from bimarkov.models.matrices import with_diagonal
from reference import missed


def chain(rates, phases, **more):
    return bm.ContinuousChain(with_diagonal(np.array(rates, float)), phases, **more)


def reversible(seed, phases=(3, 2)):
    rng, n = np.random.default_rng(seed), sum(phases)
    links = np.exp(rng.normal(-2, 1, (n, n)))
    return chain((links + links.T) * np.exp(rng.normal(0, 0.7, n)), list(phases))


ERLANG = chain(np.roll(np.diag([3.0, 3, 3, 2, 2]), 1, axis=1), [3, 2])
CYCLE = chain([[0, 2, 0.1, 0], [0, 0, 1.5, 0.1], [0.1, 0, 0, 3], [1, 0.1, 0, 0]], [2, 2])
TWINS = chain([[0, 1, 1, 1], [2, 0, 0, 0], [2, 0, 0, 0], [2, 0, 0, 0]], [1, 3])  # a repeated root
STIFF = chain([[0, 150, 0], [90, 0, 2], [0, 1, 0]], [2, 1])
MODELS = {"reversible": reversible(0), "erlang": ERLANG, "cycle": CYCLE, "twins": TWINS, "stiff": STIFF}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@each_model
@pytest.mark.parametrize(("longest", "tolerance"), [(3, 1e-9), (9, 1e-4)], ids=["exact", "asymptotic"])
def test_likelihood_matches_the_alternating_sum(model, longest, tolerance):
    durations = 0.4 * np.append(np.random.default_rng(1).uniform(1, longest, 12), [1, 1.001, 2, 2.001])
    record = bm.Dwells(np.arange(16) % 2, durations, dead_time=0.4)
    assert model.log_likelihood(record) == pytest.approx(missed.log_likelihood(model, record), abs=tolerance)


@pytest.mark.parametrize(
    "model",
    [
        chain([[0, 1, 0], [0.5, 0, 3e4], [0, 1, 0]], [2, 1]),
        chain([[0, 0.5, 0, 0], [0.2, 0, 300, 0], [0, 100, 0, 1], [0, 0, 0.3, 0]], [2, 2]),
    ],
    ids=["fleeting state", "flicker"],
)
def test_very_fast_states_create_no_probability(model):
    record = bm.Dwells(np.arange(8) % 2, np.linspace(3, 7, 8), dead_time=1.0)
    assert model.log_likelihood(record) == pytest.approx(missed.log_likelihood(model, record), abs=2e-4)


@each_model
def test_log_densities_are_those_of_whole_dwells(model):
    seen = model.simulate(100, rng=8).impose_dead_time(0.3)
    encoding, expected = model.encode([seen]), np.empty(len(seen))
    for own, _, law in encoding.predictive_laws(model):
        expected[own] = np.log(law.pdf(seen.durations[own]))
    np.testing.assert_allclose(encoding.log_densities(model), expected, atol=1e-6)


@pytest.mark.parametrize("critical_time", [None, 4.0])
@pytest.mark.parametrize("seed", range(4))
def test_hjcfit_agrees(seed, critical_time):
    peer = pytest.importorskip("HJCFIT.likelihood")
    model = reversible(seed, [(3, 2), (2, 3), (1, 2), (4, 1)][seed])
    seen = model.simulate(3000, rng=seed).impose_dead_time(0.3)
    groups = seen.part(0, len(seen) - 1).groups(critical_time)  # hjcfit has no censored dwells
    likelihood = peer.Log10Likelihood([list(each.durations) for each in groups], model.phases[1], 0.3, critical_time)
    assert model.log_likelihood(groups) == pytest.approx(likelihood(model.G[::-1, ::-1].copy()) * np.log(10), abs=1e-6)


def mixed_records(model):
    ideal = model.simulate(300, rng=2)
    seen, coarser = ideal.impose_dead_time(0.3), ideal.impose_dead_time(0.5)
    censored = bm.Dwells(seen.levels[1:20], seen.durations[1:20], True, 0.3)
    return [seen, censored, *coarser.groups(1.6)[:9], *ideal.groups(1.0)[:9], ideal]


@each_model
def test_gradient_matches_differences(model):
    records = mixed_records(model)
    for start in (model, bm.ContinuousChain(model.G, model.phases, np.ones(len(model.G)) / len(model.G))):
        gradient, rng = start.encode(records).expect(start).gradient, np.random.default_rng(0)
        move = {name: values * rng.normal(0, 1e-5, values.shape) for name, values in start.free.items()}
        up, down = (start.with_free({k: start.free[k] + sign * move[k] for k in move}) for sign in (1, -1))
        expected = (up.log_likelihood(records) - down.log_likelihood(records)) / 2
        assert sum(np.vdot(gradient[name], move[name]) for name in move) == pytest.approx(expected, rel=1e-5)


def test_records_add_up_whatever_their_dead_times():
    records = mixed_records(CYCLE)
    assert CYCLE.log_likelihood(records) == pytest.approx(sum(map(CYCLE.log_likelihood, records)), abs=1e-8)


@each_model
def test_a_tiny_dead_time_changes_nothing(model):
    ideal = model.simulate(40, rng=3)
    seen = ideal.impose_dead_time(1e-7)
    assert model.log_likelihood(seen) == pytest.approx(model.log_likelihood(ideal), abs=1e-3)
    for verb in ("filter", "smooth", "predict"):
        np.testing.assert_allclose(getattr(model, verb)(seen), getattr(model, verb)(ideal), atol=1e-4)


@pytest.mark.parametrize("model", [ERLANG, CYCLE], ids=["erlang", "cycle"])
def test_apparent_laws_match_simulation(model):
    seen = model.simulate(200_000, rng=4).impose_dead_time(0.6)
    for level in (0, 1):
        law, durations = model.apparent_dwell(level, 0.6), seen.durations[seen.levels == level]
        times = 0.6 * np.array([0.5, 1.02, 1.5, 2.5, 2.999, 3.001, 5, 12])
        np.testing.assert_allclose(law.sf(times), (durations > times[:, None]).mean(axis=1), atol=0.007)
        assert law.mean() == pytest.approx(durations.mean(), rel=0.01)
        assert quad(law.pdf, 0.7, 1.1)[0] == pytest.approx(law.cdf(1.1) - law.cdf(0.7), rel=1e-9)
    assert abs(bm.residuals(model, seen).uniform.mean() - 0.5) < 0.004
    assert abs(bm.residuals(model, seen.part(0, 5000).groups(2.5)).uniform.mean() - 0.5) < 0.015


def test_wide_numbers_give_the_same_gradient(monkeypatch):
    encoding = CYCLE.encode([CYCLE.simulate(200, rng=5).impose_dead_time(0.3)])
    request = Request(encoding.track, np.array([[0.5, 0.5]]), None, GRADIENT)
    plain = sweep(encoding.step(CYCLE), request)
    monkeypatch.setattr("bimarkov.engine.sweep.try_plain", lambda *_: None)
    wide = sweep(encoding.step(CYCLE), request)
    assert wide.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-10)
    np.testing.assert_allclose(wide.gradient[1], plain.gradient[1], rtol=1e-8, atol=1e-9)


def test_a_huge_dwell_decays_at_the_slowest_root():
    short, long = (bm.Dwells([0, 1], [time, 1.0], dead_time=0.3) for time in (1e2, 1e6))
    slowest = CYCLE.apparent_dwell(0, 0.3).components().rates[-1]
    assert CYCLE.log_likelihood(short) - CYCLE.log_likelihood(long) == pytest.approx(slowest * (1e6 - 1e2), rel=1e-9)


def test_imposing_a_dead_time():
    record = bm.Dwells([1, 0, 1, 0, 1, 0, 1, 0], [0.1, 2, 0.2, 0.3, 4, 0.5, 1, 0.25]).impose_dead_time(1)
    assert (record.levels.tolist(), record.durations.tolist(), record.censored) == ([0, 1], [2.5, 5.75], True)
    with pytest.raises(bm.InputError, match="already has a dead time of 1"):
        record.impose_dead_time(0.5)
    with pytest.raises(bm.InputError, match=r"durations\[1\].*below the dead time"):
        bm.Dwells([0, 1], [2, 0.5], dead_time=1)


def test_groups_run_from_opening_to_opening():
    record = bm.Dwells(np.arange(10) % 2, [1, 2, 3, 4, 9, 5, 9, 6, 1, 7], censored=True)
    assert [each.durations.tolist() for each in record.groups(8)] == [[2, 3, 4], [5]]
    assert [len(each) for each in record.groups(8, equilibrium=True)] == [3, 1, 3]
    assert [(len(each), each.censored) for each in record.groups()] == [(9, True)]


def test_an_undeclared_dead_time_is_refused():
    seen = STIFF.simulate(4000, rng=6).impose_dead_time(0.1)
    with pytest.raises(bm.InputError, match=r"No dwell is shorter than 0\.1.*impose_dead_time"):
        bm.fit(bm.Dwells(seen.levels, seen.durations), CYCLE)
    strays = np.where(np.arange(len(seen)) < 2, 0.001, seen.durations)
    with pytest.raises(bm.InputError, match="Hardly any dwell"):
        bm.fit(bm.Dwells(seen.levels, strays), CYCLE)
    assert bm.fit(bm.Dwells(seen.levels, seen.durations, dead_time=0), CYCLE, max_iter=1, tol=0).iterations == 1


@pytest.mark.parametrize("stages", [1, 2, 5, 50])
def test_states_in_series_are_not_taken_for_a_dead_time(stages):
    from bimarkov.data.dead_time import require_declared_dead_time

    rng = np.random.default_rng(stages)
    for n in [40, 300, 500, 5000] * 100:
        require_declared_dead_time([bm.Dwells(np.arange(n) % 2, rng.gamma(stages, size=n))])


def test_what_cannot_allow_for_a_dead_time_says_so():
    seen = CYCLE.simulate(50, rng=7).impose_dead_time(0.2)
    three = bm.ContinuousChain(np.ones((3, 3)) - 3 * np.eye(3))
    for attempt in (
        lambda: CYCLE.statistics(seen),
        lambda: CYCLE.smooth(seen, at=[1.0]),
        lambda: three.log_likelihood(seen),
        lambda: bm.split_time_log_likelihood(CYCLE, seen, 5.0),
    ):
        with pytest.raises(bm.InputError, match="dead time"):
            attempt()
