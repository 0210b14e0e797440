import json
from pathlib import Path

import numpy as np
import pytest

import bimarkov as bm
from bimarkov.fitting.starts import FAMILIES
from bimarkov.io import json_files, model_files
from bimarkov.io.model_files import from_document, load, save, to_document
from specimens import SAVABLE, SPECIMENS

SAVED = Path(__file__).parent / "saved"


def test_every_family_can_be_saved_and_has_a_specimen():
    assert set(FAMILIES) <= set(model_files.MODELS) <= set(SAVABLE)
    assert set(model_files.CHANNELS) == {each.channel.family for name, each in SPECIMENS.items() if "hidden" in name}


@pytest.mark.parametrize("family", SAVABLE)
def test_files_of_version_1_still_open(family):
    """Never rewrite these files: they stand for those that users have kept."""
    assert load(SAVED / f"{family}-1.json") == SAVABLE[family]


@pytest.mark.parametrize("family", SPECIMENS)
def test_round_trip_changes_no_bit(family, tmp_path):
    rng, specimen = np.random.default_rng(0), SAVABLE[family]
    for _ in range(10):
        model = specimen.with_free({name: _shaken(specimen, name, rng) for name in specimen.free})
        model.save(tmp_path / "m.json")
        again = load(tmp_path / "m.json")
        assert again == model
        assert all(again.free[name].tobytes() == values.tobytes() for name, values in model.free.items())
        assert json.loads((tmp_path / "m.json").read_text()) == to_document(model)


def _shaken(model, name, rng):
    values = model.free[name]
    if values.ndim == 3 and name == "variances":
        return values * rng.uniform(0.1, 10)
    values = values * 10 ** rng.uniform(-20, 20, values.shape)
    return values / values.sum(-1, keepdims=True) if name in ("initial", "alpha", "H", "probabilities") else values


def test_a_discrete_law_keeps_a_tiny_exit(tmp_path):
    save(bm.DiscreteChain([[1, 1e-20], [1, 0]]).dwell(0), tmp_path / "m.json")
    assert load(tmp_path / "m.json").mean() == pytest.approx(1e20)


def test_a_fault_in_a_part_is_placed():
    whole = to_document(SAVABLE["hidden"])
    with pytest.raises(bm.InputError, match=r'In "channel": variances\[1\] is -4'):
        from_document(whole | {"channel": whole["channel"] | {"variances": [1, -4]}})
    with pytest.raises(bm.InputError, match='In "chain": "family" is \'hidden\''):
        from_document(whole | {"chain": whole})


def test_a_channel_of_the_users_is_refused():
    class Mine(bm.Channel):
        log_density = reestimate = sample = None

    with pytest.raises(bm.InputError, match="Mine is not one of bimarkov's own classes"):
        to_document(bm.HiddenChain(SAVABLE["discrete"], Mine(scales=[1, 2])))


def test_a_file_edited_on_windows_opens(tmp_path):
    path = tmp_path / "m.json"
    path.write_text((SAVED / "mmpp-1.json").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load(path) == SAVABLE["mmpp"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2, but this bimarkov reads up to 1. Upgrade"),
        ({"version": "1"}, "\"version\" is '1'"),
        ({"format": "other"}, "not a saved model"),
        ({"family": "os.system"}, "\"family\" is 'os.system'. Give mmpp, "),
        ({"family": ["mmpp"]}, '"family" is'),
        ({"family": "map"}, "has no field 'Q'"),
        ({"rates": [1, -2]}, r"rates\[1\] is -2"),
        ({"rates": [1, None]}, r"rates\[1\] is nan"),
        ({"rates": {"a": 1}}, '"family" is missing|not an array'),
        ({"Q": [[-1, 2], [1, -1]]}, "Row 0 of Q sums to 1"),
        ({"Q": [[-1, 1], [1]]}, "rows of equal length"),
    ],
)
def test_a_wrong_field_is_named(change, message, tmp_path):
    path = tmp_path / "m.json"
    path.write_text(json.dumps(to_document(SAVABLE["mmpp"]) | change))
    with pytest.raises(bm.InputError, match=f"m.json: .*(?:{message})"):
        load(path)


@pytest.mark.parametrize("family", SAVABLE)
def test_any_field_lost_or_spoiled_gives_a_model_or_an_input_error(family):
    whole, refused = to_document(SAVABLE[family]), 0
    for name in whole:
        junk = [None, "x", -1, 1e308, 10**400, True, [], [[]], [[1], [1, 2]], ["a", 1], [{}], {}, {"family": "mmpp"}]
        for document in [{k: v for k, v in whole.items() if k != name}, *(whole | {name: each} for each in junk)]:
            try:
                from_document(document)
            except bm.InputError:
                refused += 1
    assert refused > 10 * len(whole)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"gap\n1.5\n", "is not a saved model"),
        (b"\x80\x04\x95pickle", "is not a saved model"),
        (b'{\n"format": "bimarkov model",\n"version": 1 1}', "line 3: the model file is damaged"),
        (b'{"format": "bimarkov model", "Q": [[1,', "damaged .*truncated"),
        (b'{"format": "\xff"}', "damaged"),
        (b'{"a":' + b"[" * 100_000, "damaged"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_placed(content, message, tmp_path):
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(bm.InputError, match=f"m.json.*{message}"):
        load(tmp_path / "m.json")


def test_an_absent_or_oversized_file_is_refused(tmp_path):
    with pytest.raises(bm.InputError, match="Cannot read"):
        load(tmp_path / "m.json")
    with (tmp_path / "m.json").open("wb") as file:
        file.truncate(json_files.MOST_BYTES + 1)
    with pytest.raises(bm.InputError, match="limit of 128 MiB"):
        load(tmp_path / "m.json")


def test_no_file_is_saved_that_could_not_be_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "MOST_BYTES", 100)
    with pytest.raises(bm.InputError, match="could not be loaded"):
        SAVABLE["mmpp"].save(tmp_path / "m.json")


def test_a_class_of_the_users_is_refused_and_harms_no_file(tmp_path):
    class Mine(bm.MMPP):
        pass

    (tmp_path / "m.json").write_text("before")
    with pytest.raises(bm.InputError, match="Mine is not one of bimarkov's own classes"):
        Mine([[0]], [1]).save(tmp_path / "m.json")
    assert (tmp_path / "m.json").read_text() == "before"
