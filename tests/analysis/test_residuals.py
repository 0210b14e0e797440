import numpy as np
import pytest
from scipy import stats
from scipy.linalg import expm
from statsmodels.stats.diagnostic import acorr_ljungbox

import bimarkov as bm
from situations import SITUATIONS

RUNS = 60


@pytest.mark.parametrize("name", SITUATIONS)
def test_a_true_model_passes_and_a_wrong_one_fails(name):
    truth, wrong, draw = SITUATIONS[name]
    data = draw(truth, 4000, 1)
    assert bm.residuals(truth, data).test().p_value > 0.002
    assert bm.residuals(wrong, data).test().p_value < 1e-6


def test_true_models_are_rejected_at_about_the_nominal_rate():
    chosen = [SITUATIONS[name] for name in ("mmpp", "continuous", "counts", "discrete", "gaussian", "poisson")]
    p_values = np.array(
        [bm.residuals(model, draw(model, 300, k), k).test().p_value for k, (model, _, draw) in enumerate(chosen * RUNS)]
    )
    assert stats.binomtest(int((p_values < 0.05).sum()), len(p_values), 0.05).pvalue > 0.01
    assert stats.binomtest(int((p_values < 0.2).sum()), len(p_values), 0.2).pvalue > 0.01


def test_a_poisson_fit_to_bursty_traffic_is_rejected(shared_data):
    trace = bm.read(shared_data / "events/bellcore-1000.csv")
    assert bm.residuals(bm.fit(trace, "mmpp", phases=1).model, trace).test().p_value < 1e-10


def test_rescaled_gaps_are_the_integrals_of_the_intensity():
    model = SITUATIONS["map"].truth
    data, row, wanted = model.simulate(30, rng=0), model.entry, []
    for gap in data.gaps:
        row = row / row.sum() @ expm(model.D0 * gap)
        wanted.append(-np.log(row.sum()))
        row = row @ model.D1
    assert bm.residuals(model, data).rescaled == pytest.approx(wanted, rel=1e-9)


def test_a_dwell_s_residual_is_a_ratio_of_likelihoods():
    model = SITUATIONS["mmmp"].truth
    data = model.simulate(8, rng=0)

    def so_far(k, last):
        return model.log_likelihood(bm.Dwells(data.levels[: k + 1], [*data.durations[:k], last], censored=True))

    wanted = [so_far(k, 0) - so_far(k, duration) for k, duration in enumerate(data.durations)]
    assert bm.residuals(model, data).rescaled == pytest.approx(wanted, rel=1e-9)


def test_a_sample_s_residual_is_its_forecast_probability():
    model = SITUATIONS["gaussian"].truth
    y = model.simulate(8, rng=0)
    y[3] = np.nan
    laws = stats.norm(model.channel.means, model.channel.variances**0.5)
    wanted = [model.forecast(y[:k]).weights @ laws.cdf(y[k]) for k in range(1, len(y))]
    assert bm.residuals(model, y).uniform[1:] == pytest.approx(wanted, nan_ok=True)


def test_a_timed_sample_s_residual_is_its_forecast_probability():
    model, times = SITUATIONS["timed"].truth, np.array([0, 0.1, 0.1, 0.5, 3, 3.01])
    series = model.simulate(6, rng=0, times=times)
    y, laws = series.values, stats.norm(model.channel.means)
    ahead = [model.forecast(bm.Series(y[:k], times[:k]), times[k] - times[k - 1]).weights for k in range(1, 6)]
    wanted = [weights @ laws.cdf(sample) for weights, sample in zip([model.stationary, *ahead], y, strict=True)]
    assert bm.residuals(model, series).uniform == pytest.approx(wanted)


def test_the_checks_agree_with_scipy_and_statsmodels():
    u = np.random.default_rng(0).random(2000)
    checks = {check.name: check for check in bm.Residuals({"samples": u}).test().checks}
    assert checks["shape"].size == pytest.approx(stats.kstest(u, "uniform").statistic)
    assert checks["shape"].p_value == pytest.approx(stats.kstest(u, "uniform").pvalue, abs=0.01)
    assert checks["memory"].p_value == pytest.approx(acorr_ljungbox(u, [10]).lb_pvalue.item())


def test_one_impossible_looking_sample_is_noticed():
    model = SITUATIONS["gaussian"].truth
    y = model.simulate(5000, rng=0)
    y[100] = 1e6
    assert bm.residuals(model, y).test().checks[0].name == "extremes"


def test_the_least_data_and_the_wrong_kind():
    model = SITUATIONS["mmpp"].truth
    assert len(bm.residuals(model, bm.Arrivals([], tail=1.0)).uniform) == 1
    assert bm.residuals(model, bm.Counts([np.nan], 1)).test() == (1.0, ())
    assert bm.residuals(SITUATIONS["discrete"].truth, [np.nan, np.nan]).test() == (1.0, ())
    assert bm.residuals(SITUATIONS["gaussian"].truth, [np.nan]).test() == (1.0, ())
    with pytest.raises(bm.InputError, match="cannot use Series"):
        bm.residuals(model, [1.0, 2.0])
