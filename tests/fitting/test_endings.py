"""Fits that are refused, held or interrupted, and the excerpts on which starts are screened."""

from itertools import count
from unittest import mock

import numpy as np
import pytest

import bimarkov as bm
from bimarkov.data.records import as_records
from bimarkov.fitting.excerpts import screening_sample
from bimarkov.models.encoding import Encoding
from families import CASES

MMPP = CASES["mmpp"].truth
EVENTS = MMPP.simulate(500, rng=0)


def test_a_family_has_no_initial_law_to_fix():
    with pytest.raises(bm.InputError, match="no initial law to hold"):
        bm.fit(EVENTS, "mmpp", phases=2, initial="fixed")


@pytest.mark.parametrize("options", [{}, {"method": "em", "tol": 1e-4}, {"constraints": "exits[1] >= 1"}])
def test_fixed_holds_the_alpha_of_a_phase_type_law(options):
    case = CASES["phase-type"]
    samples = case.truth.simulate(300, rng=0)
    held, free = (bm.fit(samples, case.guess, initial=initial, **options) for initial in ("fixed", None))
    assert held.model.alpha.tolist() == case.guess.alpha.tolist() != free.model.alpha.tolist()
    assert not held.standard_errors()["alpha"].any() if not options else held.converged


def test_a_model_must_be_a_name_or_a_start():
    with pytest.raises(bm.InputError, match="model is None"):
        bm.fit(EVENTS, None)


def test_a_start_with_nothing_to_fit_is_refused():
    with pytest.raises(bm.InputError, match="no observation"):
        bm.fit(bm.Arrivals([], tail=3), MMPP)


def interrupted_at(sweep, *arguments, **options):
    """The fit if Ctrl-C comes during that sweep, and the log-likelihoods of those before it."""
    expect, numbers, seen = Encoding.expect, count(1), []

    def sweeping(encoding, model):
        if next(numbers) == sweep:
            raise KeyboardInterrupt
        seen.append((found := expect(encoding, model)).log_likelihood)
        return found

    with mock.patch.object(Encoding, "expect", sweeping):
        return bm.fit(*arguments, **options), seen


@pytest.mark.parametrize(
    ("sweep", "model", "options"),
    [
        (4, CASES["mmpp"].guess, {}),
        (4, CASES["mmpp"].guess, {"constraints": "equal Q"}),
        (4, "mmpp", {"phases": 2}),
        (10, "mmpp", {"phases": 2}),
        (20, "mmpp", {}),
    ],
)
def test_ctrl_c_hands_back_the_best_model_so_far(sweep, model, options):
    fit, seen = interrupted_at(sweep, EVENTS, model, **options)
    assert (fit.converged, fit.reason) == (False, "interrupted, so this is the best model so far")
    assert fit.log_likelihood == max(seen) == pytest.approx(fit.model.log_likelihood(EVENTS))


def test_ctrl_c_while_screening_excerpts_scores_the_whole_data():
    data = MMPP.simulate(70_000, rng=0)
    fit, _ = interrupted_at(12, data, "mmpp", phases=2)
    assert (fit.observations, fit.log_likelihood) == (70_000, pytest.approx(fit.model.log_likelihood(data)))


def test_ctrl_c_before_any_model_and_in_a_bootstrap_is_passed_on():
    with pytest.raises(KeyboardInterrupt):
        interrupted_at(1, EVENTS, MMPP)
    fit = bm.fit(EVENTS, MMPP)
    with (
        mock.patch("bimarkov.fitting.problem.em_step", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        fit.bootstrap(3)


def test_excerpts_show_the_extremes_of_every_component():
    y = np.random.default_rng(0).normal(size=(200_000, 2)) * [1, 1e6]
    y[1000:1020, 0], y[151_000, 1], y[5000:9000] = -9, 9e6, np.nan
    seen = np.concatenate([record.values for record in screening_sample(as_records([y[:100_000], y[100_000:]])[0])])
    assert (np.nanmin(seen[:, 0]), np.nanmax(seen[:, 1])) == (-9, 9e6)
    assert len(seen) < 40_000


def test_a_level_that_comes_once_in_a_long_series_is_found():
    truth = bm.HiddenChain(bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]]), bm.Gaussian([0, 4], 1))
    y = truth.simulate(200_000, rng=0)
    y[1500:1540] = np.random.default_rng(0).normal(12, 1, 40)
    assert bm.fit(y, "hidden", levels=3, phases=1).model.channel.means == pytest.approx([0, 4, 12], abs=0.4)
