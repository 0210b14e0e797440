"""The choice of size, the splits that it grows by, and the test between two sizes."""

from unittest import mock

import numpy as np
import pytest

import bimarkov as bm
from bimarkov.data.records import as_records
from bimarkov.fitting.climb import Climb
from bimarkov.fitting.goal import Goal
from bimarkov.fitting.order.splitting import splits
from bimarkov.fitting.problem import Problem
from bimarkov.fitting.starts import draw_starts
from families import CASES

MMPP = CASES["mmpp"].truth
EVENTS = MMPP.simulate(1000, rng=0)
PLAIN = bm.HiddenChain(bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]]), bm.Gaussian([0, 4], 1))
PEAKED = bm.DiscreteChain([[0.7, 0.3, 0, 0], [0, 0.7, 0.3, 0], [0, 0, 0.7, 0.3], [0.3, 0, 0, 0.7]], 2)


def test_earthquakes_have_three_levels(shared_data):
    counts = np.loadtxt(shared_data / "series/earthquakes.csv", delimiter=",", skiprows=1)[:, 1]
    fit = bm.fit(counts, "hidden", levels=range(1, 5), phases=1, channel="poisson")
    assert [row.log_likelihood for row in fit.orders[1:]] == pytest.approx([-342.3183, -329.4603, -327.8316], abs=1e-3)
    assert [row.parameters for row in fit.orders] == [1, 4, 9, 16]
    assert (len(fit.model.phases), round(fit.bic, 2)) == (3, 700.98)
    assert bm.fit(counts, "hidden", channel="poisson").model.phases == (1, 1, 1)


def test_a_range_is_fitted_whole_and_scored_on_held_out_data():
    others = MMPP.simulate(500, rng=1)
    fit = bm.fit(EVENTS, "mmpp", phases=range(1, 5), held_out=others, starts=2)
    assert [(row.phases, row.parameters) for row in fit.orders] == [(1, 1), (2, 4), (3, 9), (4, 16)]
    assert np.diff([row.log_likelihood for row in fit.orders]).min() > -1e-3
    assert fit.orders[1].held_out == fit.model.log_likelihood(others)
    assert fit.bic == fit.orders[1].bic == pytest.approx(4 * np.log(1000) - 2 * fit.model.log_likelihood(EVENTS))
    assert str(fit.orders).splitlines()[2].endswith("chosen")


@pytest.mark.parametrize(
    ("truth", "wanted", "tried"),
    [
        (bm.MMPP([[0]], [2]), (1,), 2),
        (MMPP, (2,), 3),
        (CASES["map"].truth, (2,), 3),
        (CASES["bmap"].truth, (2,), 3),
        (CASES["continuous"].truth, (2, 2), 3),
        (CASES["mmmp"].truth, (2, 2), 3),
        (bm.PhaseType([0.6, 0.4], [[-20, 0], [0, -1]]), (2,), 3),
        (PEAKED, (2, 2), 3),
        (PLAIN, (1, 1), 4),
        (bm.HiddenChain(PEAKED, bm.Gaussian([0, 5], 1)), (2, 2), None),
    ],
)
def test_a_size_that_is_left_out_grows_until_bic_turns(truth, wanted, tried):
    fit = bm.fit(truth.simulate(3000, rng=0), truth.family, starts=2)
    assert fit.model.phases == wanted
    assert tried in (None, len(fit.orders))


def test_a_needless_phase_is_given_up_soon_but_only_on_the_whole_record():
    y = bm.HiddenChain(bm.DiscreteChain(0.85 * np.eye(3) + 0.05), bm.Gaussian([0, 3, 6], 1)).simulate(70_000, rng=0)
    with mock.patch("bimarkov.fitting.starts.hidden.Search", side_effect=AssertionError("a second plain search")):
        plain, phased = (row.fit for row in bm.fit(y, "hidden", levels=3, starts=2).orders)
    assert plain.converged
    assert 0 < phased.iterations <= 12
    assert phased.log_likelihood == pytest.approx(phased.model.log_likelihood(y))


def test_one_split_makes_regimes_that_outlast_the_dwells():
    records = as_records(PLAIN.simulate(50, rng=0))[0]
    blank = bm.HiddenChain(bm.DiscreteChain(np.full((4, 4), 0.25), 2), PLAIN.channel)
    H = splits(PLAIN, blank, records, np.random.default_rng(0))[-1].chain.H
    assert H[::2, 1::2].sum() + H[1::2, ::2].sum() < 0.02 * (4 - H.trace())


def test_starts_that_agree_spare_the_rest_unless_their_number_is_given():
    y = bm.HiddenChain(bm.DiscreteChain(0.85 * np.eye(3) + 0.05), bm.Gaussian([0, 2, 4], 1)).simulate(500, rng=0)
    spared, whole = (bm.fit(y, "hidden", levels=3, phases=1, starts=starts) for starts in (None, 17))
    assert (spared.starts, whole.starts) == (12, 17)
    assert spared.log_likelihood == pytest.approx(whole.log_likelihood)


@pytest.mark.parametrize("name", CASES)
def test_a_split_begins_as_the_same_process_and_gives_sound_models(name):
    truth, rng = CASES[name].truth, np.random.default_rng(0)
    records = as_records(truth.simulate(300, rng=0))[0]
    small = bm.fit(records, truth.family, starts=1, max_iter=20, tol=0, **{"phases": 1} | CASES[name].shape)
    phases = [size + 1 for size in small.model.phases]
    larger = [{"phases": phases[0] if truth.family == "mmmp" else phases}]
    if truth.family == "hidden":
        larger.append({"levels": len(phases) + 1, "phases": None})
        small = bm.fit(records, "hidden", starts=1, max_iter=20, tol=0, **CASES[name].shape | {"phases": 1})
    for shape in larger:
        (blank,) = draw_starts(truth.family, records, records, CASES[name].shape | shape, 1, rng)
        same, *others = splits(small.model, blank, records, rng)
        assert same.log_likelihood(records) == pytest.approx(small.log_likelihood, abs=0.1)
        for model in (same, *others):
            chain = getattr(model, "chain", model)
            assert type(chain)(**chain.arguments()).links == pytest.approx(chain.links)


@pytest.mark.parametrize("dt", [None, 0.5])
def test_the_copies_of_a_lone_state_change_into_each_other_and_one_pair_slowly(dt):
    records, rng = as_records(PLAIN.simulate(100, rng=0))[0], np.random.default_rng(0)
    small = bm.fit(records, "hidden", levels=1, phases=1, dt=dt)
    (blank,) = draw_starts("hidden", records, records, {"levels": 2, "phases": 1, "dt": dt}, 1, rng)
    same, *others = splits(small.model, blank, records, rng)
    assert same.log_likelihood(records) == pytest.approx(small.log_likelihood, abs=0.1)
    assert min(model.P.min() for model in others) > 1e-6
    assert others[-1].P.diagonal().min() > 0.995


def test_a_series_long_enough_for_excerpts_grows_beyond_one_level():
    assert bm.fit(PLAIN.simulate(70_000, rng=0), "hidden", phases=1).model.phases == (1, 1)


def test_a_rival_without_a_likelihood_ends_no_search():
    records = as_records(PLAIN.simulate(100, rng=0))[0]
    stuck, encoding = bm.HiddenChain(PLAIN.chain.with_free({"H": np.eye(2)}), PLAIN.channel), PLAIN.encode(records)
    goal = Goal(stuck, 0.0, 1000, 10.0)
    goal.screen_on(encoding)
    assert goal.is_open_to(Climb(Problem(encoding, PLAIN), True, 1e-9))


@pytest.mark.parametrize("phases", [range(0), range(3), range(1, 10**12)])
def test_a_bad_range_is_refused_at_once(phases):
    with pytest.raises(bm.InputError, match="Give sizes from 1 to 256"):
        bm.fit(EVENTS, "mmpp", phases=phases)


def test_the_ratio_test_finds_a_second_phase_only_where_there_is_one():
    def p_value(data):
        one, two = (bm.fit(data, "mmpp", phases=size, starts=1, tol=1e-6) for size in (1, 2))
        return bm.likelihood_ratio_test(one, two, 9).p_value

    assert p_value(MMPP.simulate(200, rng=0)) == 0.1
    assert p_value(bm.MMPP([[0]], [2]).simulate(200, rng=0)) > 0.1


def test_the_ratio_for_a_tie_is_chi_squared():
    chain = bm.DiscreteChain([[0.7, 0.3], [0.3, 0.7]])
    steps = chain.simulate(400, rng=0)
    tied, free = bm.fit(steps, chain, constraints="H[0, 1] = H[1, 0]"), bm.fit(steps, chain)
    assert bm.likelihood_ratio_test(tied, free, 99).simulated.mean() == pytest.approx(1, abs=0.4)
    with pytest.raises(bm.InputError, match="fewer first"):
        bm.likelihood_ratio_test(free, tied)
    with pytest.raises(bm.InputError, match="different data"):
        bm.likelihood_ratio_test(tied, bm.fit(steps[::-1], chain))


def test_block_sizes_do_not_go_with_a_range_of_levels():
    with pytest.raises(bm.InputError, match="Give phases as one number"):
        bm.fit(PLAIN.simulate(50, rng=0), "hidden", levels=range(2, 4), phases=[1, 1])


def test_a_long_record_is_fitted_whole_after_its_excerpts():
    data = MMPP.simulate(600_000, rng=0)
    fit = bm.fit(data, "mmpp", phases=range(1, 3))
    assert fit.log_likelihood == pytest.approx(bm.fit(data, MMPP).log_likelihood, abs=0.01)


def test_the_table_says_why_a_size_could_not_be_fitted(monkeypatch):
    monkeypatch.setattr("bimarkov.models.count_encoding.MOST_WORK", 40**2)
    fit = bm.fit(bm.Counts([3, 30, 2, 28, 4, 31, 2, 5, 29], 1.0), "mmpp")
    assert [row.phases for row in fit.orders] == [1]
    assert "Phases 2 could not be fitted: Interval 1 has 30 arrivals" in str(fit.orders)
