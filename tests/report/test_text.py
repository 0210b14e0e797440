import re

import numpy as np
import pytest

import bimarkov as bm
from bimarkov.report.tables import number, shares
from specimens import SPECIMENS


def rows(model):
    return [line.split() for line in str(model).splitlines()]


def test_an_mmpp_shows_rates_stays_and_shares():
    # Stays are 1/0.3 and 1/0.6, so time splits 2:1, and events 2:20.
    shown = rows(SPECIMENS["mmpp"])
    assert ["0", "1", "3.333", "66.7%", "9.1%"] in shown
    assert ["1", "20", "1.667", "33.3%", "90.9%"] in shown
    assert ["0", ".", "0.3"] in shown
    assert "7.333 events per unit of time" in str(SPECIMENS["mmpp"])


def test_a_poisson_process_has_plain_gaps():
    assert "mean 0.25, coefficient of variation 1, lag-1 correlation 0.000" in str(bm.MMPP([[0]], [4]))


def test_a_chain_shows_its_levels_by_label():
    shown = rows(SPECIMENS["continuous"])
    assert ["shut", "2", "1", "80.0%"] in shown
    assert ["open:0", "0.25", "20.0%"] in shown


def test_a_batch_counts_as_its_size():
    assert ["1", "20", "1.667"] in [row[:3] for row in rows(SPECIMENS["bmap"])]


@pytest.mark.parametrize("family", SPECIMENS)
def test_no_family_shows_a_bare_array(family):
    assert not re.search(r"(?<!\w)\[", str(SPECIMENS[family]))


def test_reducible_chains_show_what_they_have():
    dying = bm.MMPP([[-1, 1], [0, 0]], [5, 0], initial=[1, 0])
    assert ["1", "0", "for", "ever", "100.0%", "0%"] in rows(dying)
    split = bm.ContinuousChain([[-2, 1, 1], [0, 0, 0], [0, 0, 0]], [2, 1], initial=[1, 0, 0])
    assert ["0:0", "0.5", "100.0%"] in rows(split)
    assert "share" not in str(split) + str(bm.MMPP(np.zeros((2, 2)), [1, 2], initial=[0.5, 0.5]))


def test_a_large_model_fits_a_screen_or_two():
    Q = np.random.default_rng(0).random((256, 256))
    Q[200, 7] = 5
    model = bm.MMPP(Q - np.diag(Q.sum(axis=1)), np.arange(256))
    lines = str(model).splitlines()
    assert len(lines) < 80
    assert max(map(len, lines)) < 100
    assert ["200", "7", "5"] in rows(model)
    assert "and 216 more rows" in str(model)


def test_labels_cannot_steer_a_terminal():
    text = str(bm.ContinuousChain([[-1, 1], [1, -1]], labels=["\x1b[2J", "a\nb"]))
    assert "\x1b" not in text
    assert r"\x1b[2J" in text


def test_numbers_keep_their_size():
    assert [number(x) for x in (999.96, 12345.6, 1.23456e-9, -0.0)] == ["1,000", "12,346", "1.235e-09", "0"]
    assert shares([0, 2e-7, 0.5]) == ["0%", "2e-05%", "50.0%"]


def test_a_hidden_chain_shows_its_channel_and_dwells():
    shown = rows(SPECIMENS["hidden"])
    assert ["1", "5", "2"] in shown  # the deviation, not the variance
    assert ["0", "2", "8", "80.0%"] in shown  # two phases in series, of four steps each
    assert ["0", "1", "0.5"] in rows(SPECIMENS["hidden-vector"])  # a correlation
    assert ["1", "3", "-0.4", "0.2", "2"] in rows(SPECIMENS["hidden-autoregression"])
    assert ["shut:1", "1", "1"] in rows(SPECIMENS["hidden-continuous"])


def test_an_offset_does_not_hide_the_difference_between_means():
    model = bm.HiddenChain(SPECIMENS["discrete"], bm.Gaussian([1e8 + 0.25, 1e8 + 0.5], 0.01))
    assert ["idle", "100,000,000.25", "0.1"] in rows(model)


def test_a_users_channel_shows_its_parameters():
    class Mine(bm.Channel):
        log_density = reestimate = sample = None

    assert ["busy", "2"] in rows(bm.HiddenChain(SPECIMENS["discrete"], Mine(scales=[1, 2])))


def test_a_move_that_was_never_seen_shows_as_none(tmp_path):
    fit = bm.fit(list("a" * 30 + "b" * 30), "discrete", phases=1, rng=0)
    assert 0 < fit.model.H[1, 0] < 1e-60
    assert ["b", "for", "ever", "100.0%"] in rows(fit.model)
    assert ["H[1,", "0]", "0", "on", "a", "boundary"] in rows(fit.summary())
    fit.report(tmp_path / "fit.html")
    others = [
        bm.MMPP([[-1, 1], [1e-100, -1e-100]], [5, 1e-100]),
        bm.ContinuousChain([[-1, 1, 0], [0, -1, 1], [1e-100, 0, -1e-100]], [2, 1]),
        bm.PhaseType([1, 1e-100], [[-1, 1e-100], [0, -1]]),
        bm.HiddenChain(fit.model, bm.Poisson([1e-100, 3])),
    ]
    for shown in (fit.model, fit.summary(), (tmp_path / "fit.html").read_text(), *others):
        assert not re.search(r"\de[-+]([2-9]|\d\d)\d", str(shown))


def test_a_stiff_chain_keeps_its_slow_rates():
    assert ["1", "1e-05", "."] in rows(bm.ContinuousChain([[-1e9, 1e9], [1e-5, -1e-5]]))
