"""Default fits to events and dwells: the best known optima, and ties. The study `optima` tries more seeds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bimarkov as bm
from bimarkov.errors import FitError, InputError
from families import CASES, arrivals_twin, assert_agrees

MMPP = CASES["mmpp"].truth


@pytest.mark.parametrize(("phases", "best"), [(2, 4_882_249.75), (4, 4_909_675)])
def test_the_whole_bellcore_trace(shared_data, phases, best):
    fit = bm.fit(bm.Arrivals(np.loadtxt(shared_data / "events/bellcore-gaps.txt.gz")), "mmpp", phases=phases)
    assert fit.converged
    assert fit.log_likelihood > best - 3  # the best known values have a free initial law
    if phases == 2:
        assert_allclose(fit.model.rates, [75.248, 441.698], rtol=1e-3)


@pytest.mark.parametrize(("family", "best"), [("mmpp", 5060.7), ("map", 5140.1)])
def test_its_first_thousand_gaps(shared_data, family, best):
    record = bm.Arrivals(np.loadtxt(shared_data / "events/bellcore-1000.csv", skiprows=1))
    assert bm.fit(record, family, phases=5).log_likelihood > best


def tied(length, resolution=None):
    """Stamps so coarse that about a fifth of the gaps are zero."""
    stamps = np.cumsum(MMPP.simulate(length, rng=0).gaps)
    return bm.Arrivals.from_times(np.rint(stamps / 0.05) * 0.05, resolution=resolution)


def test_ties_taken_as_exact_score_as_zero_gaps():
    record = tied(100, resolution=0)
    assert not record.gaps.all()
    assert_agrees(MMPP, record, arrivals_twin(MMPP, record))


@pytest.mark.parametrize("family", ["mmpp", "map"])
def test_by_default_ties_leave_the_likelihood_bounded(family):
    record = tied(2000)
    fit = bm.fit(record, family, phases=3, starts=4)
    assert not fit.discarded
    assert 0 < fit.log_likelihood - MMPP.log_likelihood(record) < 15


def test_a_start_that_runs_away_on_ties_is_discarded():
    gaps = MMPP.simulate(1000, rng=0).gaps.round(3)
    assert (gaps == 0).sum() > 2
    fit = bm.fit(bm.Arrivals(gaps, resolution=0), "mmpp", phases=3)
    assert fit.model.rates.max() < 1e4
    assert fit.discarded
    assert all("ran away" in reason for reason in fit.discarded)


def test_a_runaway_is_never_returned():
    start = bm.MMPP([[-1, 1], [100, -100]], [5, 200])
    with pytest.raises(FitError, match=r"ran away to explain gaps of length zero.*resolution"):
        bm.fit(tied(500, resolution=0), start)
    assert bm.fit(tied(500, resolution=0), "mmpp", phases=1).converged


def test_zero_dwells_limit_only_the_rates_of_their_own_level():
    rng, levels = np.random.default_rng(0), np.arange(400) % 2
    durations = np.where(levels, rng.exponential(1e-6, 400), 1 + rng.exponential(1, 400))
    durations[10] = 0
    fit = bm.fit(bm.Dwells(levels, durations), "continuous", phases=[1, 2])
    assert fit.model.moment(1, 1) == pytest.approx(durations[1::2].mean(), rel=1e-3)
    with pytest.raises(InputError, match="every dwell in level 1 has length zero"):
        bm.fit(bm.Dwells([0, 1, 0, 1], [1, 0, 2, 0]), "continuous", phases=1)


@pytest.mark.parametrize("phases", [2, None])
def test_coarsely_rounded_durations_are_refused_with_a_remedy_that_works(phases):
    q, rng = 0.5, np.random.default_rng(0)
    x = q * np.round(bm.PhaseType([0.6, 0.4], [[-2, 0], [0, -0.2]]).rvs(2000, rng) / q)
    for data, family in ((x, "phase-type"), (bm.Dwells(np.arange(len(x)) % 2, x), "continuous")):
        with pytest.raises(bm.InputError, match=r"2\d% of the durations are zero.* is 0\.5\. .*rng\.uniform"):
            bm.fit(data, family, phases=phases)
    assert bm.fit(x, "phase-type", phases=1).model.mean() == pytest.approx(x.mean())
    law = bm.fit(abs(x + q * rng.uniform(-0.5, 0.5, len(x))), "phase-type", phases=2).model
    assert np.sort(np.linalg.eigvals(law.S)) == pytest.approx([-2, -0.2], rel=0.15)
