import json
from pathlib import Path

import numpy as np
import pytest

import bimarkov as bm
from families import assert_close
from streams import GUESSES, IN_TIME, MODELS, assert_same_model, assert_same_state, fed, part, record, unfinished

KEPT = Path(__file__).parent / "checkpoint-1.json"


def assert_resumes(stream, data, path, cut=333):
    fed(stream, part(data, 0, cut)).save(path)
    assert_same_state(fed(bm.resume(path), part(data, cut, None)), fed(stream, part(data, cut, None)))


@pytest.mark.parametrize("name", MODELS)
def test_every_stream_goes_on_exactly(name, tmp_path):
    start = GUESSES[name]
    streams = [bm.OnlineEM(start), bm.OnlineEM(start, batch=64), bm.StreamFilter(start, 4), bm.CausalStatistics(start)]
    if name in IN_TIME:
        streams += [bm.ScoreRecursion(start), bm.RydenRecursion(start), bm.LindgrenHolst(start)]
    for stream in streams:
        assert_resumes(stream, record(name, 500), tmp_path / "c.json")


def test_a_learner_that_has_not_started(tmp_path):
    data = record("hidden-gaussian", 900).copy()
    data[5] = np.nan
    assert_resumes(bm.OnlineEM("hidden", levels=2, phases=1, start_after=500), data, tmp_path / "c.json")


def test_a_dwell_that_is_going_on(tmp_path):
    online = fed(bm.OnlineEM(GUESSES["mmmp"]), unfinished(record("mmmp")))
    online.save(tmp_path / "c.json")
    assert bm.resume(tmp_path / "c.json").log_likelihood == online.log_likelihood


def kept_stream():
    samples = 2.0 * (np.arange(600) % 23 > 9) + np.sin(np.arange(600.0) ** 2)
    samples[299] = np.nan
    return bm.OnlineEM(GUESSES["hidden-gaussian"], block=32), samples


def test_a_checkpoint_of_version_1_still_resumes():
    fresh, samples = kept_stream()
    resumed = fed(bm.resume(KEPT), samples[300:])
    assert_same_model(resumed.model, fed(fresh, samples).model)
    assert_close(resumed.log_likelihood, fresh.log_likelihood)


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (["format"], "bimarkov model", "not a checkpoint"),
        (["version"], 2, "Upgrade"),
        (["stream"], "other", '"stream" is'),
        (["options"], [], "damaged"),
        (["options", "exponent"], 7, "exponent is 7"),
        (["state", "table"], [[1]], '"table" does not fit'),
        (["state", "values"], "text", '"values" is not made of numbers'),
        (["state", "high"], 10**9, "out of range"),
        (["state", "seen"], 1.5, "not a count"),
        (["state", "tags"], [1], "not expected"),
        (["state", "history"], [[0.0] * 15] * 300, '"history" does not fit'),
    ],
)
def test_damage_is_reported(keys, value, message, tmp_path):
    document = json.loads(KEPT.read_text())
    (document[keys[0]] if len(keys) > 1 else document)[keys[-1]] = value
    (tmp_path / "c.json").write_text(json.dumps(document))
    with pytest.raises(bm.InputError, match=message):
        bm.resume(tmp_path / "c.json")
