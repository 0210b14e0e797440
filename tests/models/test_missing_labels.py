"""A missing text label counts as NaN does among numbered labels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bimarkov as bm

CODES = np.array([np.nan, 0, 0, 1, np.nan, np.nan, 1, 1, 0, 1, 0, 0] * 5)
LABELS = [None if np.isnan(code) else ["rain", "sun"][int(code)] for code in CODES]


@pytest.mark.parametrize(
    "shape", [{"model": "discrete"}, {"model": "hidden", "levels": 2, "channel": "categorical"}], ids=str
)
def test_fits_checks_and_streams_agree(shape):
    text, coded = (bm.fit(data, phases=1, starts=1, rng=0, **shape) for data in (LABELS, CODES))
    assert (text.log_likelihood, text.observations) == (pytest.approx(coded.log_likelihood), coded.observations)
    assert_allclose(bm.residuals(text.model, LABELS, 0).uniform, bm.residuals(coded.model, CODES, 0).uniform)
    assert_allclose(bm.StreamFilter(text.model).trace(LABELS).states, coded.model.filter(CODES), atol=1e-12)


def test_files_and_frames(tmp_path):
    path, expected = tmp_path / "weather.csv", [label or "" for label in LABELS]
    frame = pd.DataFrame({"year": range(1900, 1960), "state": LABELS})
    frame.to_csv(path, index=False)
    assert_array_equal(bm.read(path), expected)
    assert_array_equal(bm.read(frame.drop(index=[4, 5])), expected)
    assert "15 missing" in bm.io.read_table(path).description
    with pytest.raises(bm.InputError, match="labels, which have no zero"):
        bm.read(path, holes="zero")


def test_a_model_may_have_the_empty_label():
    P, data = [[0.9, 0.1], [0.2, 0.8]], ["", "a", "a", ""]
    chain = bm.DiscreteChain(P, labels=["", "a"])
    assert chain.log_likelihood(data) == pytest.approx(bm.DiscreteChain(P).log_likelihood([0, 1, 1, 0]))
    hidden = [bm.HiddenChain(chain, bm.Categorical(P, symbols)) for symbols in (["", "a"], None)]
    assert hidden[0].log_likelihood(data) == pytest.approx(hidden[1].log_likelihood([0, 1, 1, 0]))
