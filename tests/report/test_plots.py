import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import bimarkov as bm
from situations import SITUATIONS

PLOTS = [bm.plot_residuals, bm.plot_autocorrelation, bm.plot_dispersion, bm.plot_decoded, bm.plot_shares]
MMPP = SITUATIONS["mmpp"].truth


def line(ax, label):
    return next(each for each in ax.lines if each.get_label() == label).get_xydata().T


@pytest.mark.parametrize("name", ["mmpp", "gaussian"])
def test_each_plot_draws_on_the_axes_that_it_is_given(name):
    truth, _, draw = SITUATIONS[name]
    plots = [*PLOTS, bm.plot_dwells, *[bm.plot_values] * (name == "gaussian")]
    for plot, ax in zip(plots, Figure().subplots(len(plots)), strict=True):
        assert plot(truth, draw(truth, 500, 0), ax) is ax
        assert ax.has_data()
        assert ax.get_title()


def test_the_dwell_curve_is_the_density_on_a_log_axis():
    ax = bm.plot_dwells(MMPP, MMPP.simulate(5000, rng=0), Figure().subplots())
    x, y = line(ax, "model")
    assert ax.get_xscale() == "log"
    assert y == pytest.approx(MMPP.dwell().pdf(x) * x * np.log(10), abs=0.01)


def test_the_decoded_record_is_coloured_by_decode():
    data = MMPP.simulate(1000, rng=0)
    x, y = line(bm.plot_decoded(MMPP, data, Figure().subplots(), start=100, stop=200), "phase 1")
    wanted = 100 + np.flatnonzero(MMPP.decode(data)[100:200] == 1)
    np.testing.assert_array_equal([x, y], [wanted, data.gaps[wanted]])


def test_labels_are_not_read_as_mathematics():
    chain = bm.DiscreteChain([[0.9, 0.1], [0.2, 0.8]], labels=["$\\oops$", "$^$"])
    figure = Figure()
    for plot, ax in zip((bm.plot_dwells, bm.plot_decoded), figure.subplots(2), strict=True):
        plot(chain, chain.simulate(300, rng=0), ax)
    figure.savefig(io.BytesIO(), format="png")
    assert "$\\oops$" in figure.axes[0].get_title() or "$^$" in figure.axes[0].get_title()


@pytest.mark.parametrize(
    ("plot", "data", "options", "message"),
    [
        (bm.plot_dwells, bm.Counts([1, 2, 3], 1), {}, "Plot their values"),
        (bm.plot_values, bm.Arrivals([1, 2]), {}, "Plot their dwells"),
        (bm.plot_dwells, bm.Arrivals([1, 2]), {"level": "open"}, "no level 'open'"),
        (bm.plot_residuals, bm.Arrivals([1, 2]), {"part": "sizes"}, "gaps"),
        (bm.plot_autocorrelation, bm.Arrivals(np.ones(50)), {}, "too constant"),
        (bm.plot_decoded, bm.Arrivals([1, 2]), {"start": 5}, "start"),
        (bm.plot_dispersion, [1.0, 2.0], {}, "cannot use Series"),
    ],
)
def test_refusals(plot, data, options, message):
    with pytest.raises(bm.InputError, match=message):
        plot(MMPP, data, **options)
