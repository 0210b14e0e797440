"""Each verb gives what the Python method of the same name gives."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bimarkov as bm
from bimarkov.cli.app import COMMANDS
from bimarkov.io import from_document, write
from specimens import SPECIMENS


def by_state(columns, model):
    return np.column_stack([v for name, v in columns.items() if name.startswith("p_")][-len(model.links) :])


@pytest.mark.parametrize("family", SPECIMENS)
def test_every_verb_on_every_family(run, family):
    model, both = SPECIMENS[family], f"{family}.json data.csv"
    data = model.simulate(50, rng=3)
    assert run(f"simulate {family}.json -n 50 --seed 3 -o data.csv") == (0, "", "")
    assert run(f"show {family}.json").out == f"{model}\n"
    assert from_document(run(f"show {family}.json --json").json) == model

    scored = run(f"score {both} --gradient --statistics --json").json
    assert scored["log_likelihood"] == model.log_likelihood(data)
    assert 48 <= scored["observations"] <= 50  # some models take the first samples as given
    assert scored["gradient"] == {name: values.tolist() for name, values in model.gradient(data).items()}
    assert scored["statistics"]["jumps"] == model.statistics(data).jumps.tolist()

    assert_array_equal([*run(f"decode {both}").columns.values()][-1], model.decode(data))
    assert_array_equal(by_state(run(f"decode {both} --smooth").columns, model), model.smooth(data))
    assert_array_equal(by_state(run(f"decode {both} --filter").columns, model), model.filter(data))
    assert_array_equal(by_state(run(f"predict {both} --horizon 1,4").columns, model), model.predict(data, [1, 4]))


@pytest.mark.parametrize("family", ["discrete", "hidden", "hidden-continuous"])
def test_paths(run, family):
    model, both = SPECIMENS[family], f"{family}.json data.csv"
    data = model.simulate(50, rng=3)
    write([data, data[:20]], "data.csv")
    assert_array_equal([*run(f"decode {both} --viterbi").columns.values()][-1][:50], model.viterbi(data))
    columns = run(f"decode {both} --paths 3 --seed 4").columns
    assert_array_equal([columns[f"path_{i}"] for i in range(3)], np.hstack(model.sample_paths([data, data[:20]], 3, 4)))


@pytest.mark.parametrize(
    ("family", "wanted"),
    [  # the stationary mixtures
        ("hidden", {"mean": 1, "variance": 0.8 + 0.2 * 4 + 0.16 * 25}),
        ("hidden-vector", {"mean_1": 5 / 3, "variance_1": 17 / 3 + 8 / 9}),
        ("hidden-categorical", {"symbol_a": 1.7 / 3, "symbol_c": 0.2}),
    ],
)
def test_a_far_forecast(run, family, wanted):
    run(f"simulate {family}.json -n 9 -o data.csv")
    columns = run(f"predict {family}.json data.csv --horizon 1,1000").columns
    assert {name: columns[name][1] for name in wanted} == pytest.approx(wanted)


def test_a_discrete_chain_takes_runs(run):
    Path("runs.csv").write_text("level,duration\nidle,5\nbusy,2\nidle,3\n")
    assert run("decode discrete.json runs.csv").columns["phase"].tolist() == [1, 0, 1]
    assert run("predict discrete.json runs.csv").status == 0


def test_a_discrete_law_can_be_shown_and_drawn_from(run):
    assert "mean 6," in run("show discrete-phase-type.json").out
    assert run("simulate discrete-phase-type.json --seed 1").columns["value"].mean() == pytest.approx(6, abs=0.4)


def test_score_in_words(run):
    bm.MMPP([[0]], [2]).save("poisson.json")
    Path("three.csv").write_text("gap\n1\n0.5\n1.5\n")
    lines = [line.split() for line in run("score poisson.json three.csv --gradient --statistics").out.splitlines()]
    assert lines[0][:5] == ["Log-likelihood", f"{3 * np.log(2) - 6:.4f}", "on", "3", "observations"]
    assert ["rates[0]", "-1.5"] in lines
    assert ["occupation[0]", "3"] in lines


def test_rows_say_their_record_and_time(run):
    Path("two.csv").write_text("record,gap\na,1\na,2\nb,0.5\n")
    columns = run("decode mmpp.json two.csv").columns
    assert (columns["record"].tolist(), columns["time"].tolist()) == ([0, 0, 1], [1, 3, 0.5])
    columns = run("decode mmpp.json two.csv --smooth --at 0.1,0.4").columns
    assert columns["time"].tolist() == [0.1, 0.4, 0.1, 0.4]
    assert_array_equal(columns["p_1"], np.vstack(SPECIMENS["mmpp"].smooth(bm.read("two.csv"), [0.1, 0.4]))[:, 1])


@pytest.mark.parametrize("family", ["mmpp", "phase-type"])
def test_a_tail_keeps_the_columns_in_step(run, family):
    Path("one.csv").write_text("gap\n1\n2\n")
    rows = len(SPECIMENS[family].decode(bm.Arrivals([1, 2], tail=4)))
    assert run(f"decode {family}.json one.csv --tail 4").columns["time"].tolist() == [1, 3, 7][:rows]


def test_far_predictions_are_stationary(run):
    assert_allclose(run("predict mmpp.json gaps.csv --horizon 1e3 --json").json["rate"], [22 / 3])
    run("simulate continuous.json -n 9 -o dwells.csv")
    columns = run("predict continuous.json dwells.csv --horizon 1e3").columns
    assert_allclose([columns["p_shut"], columns["p_open"], columns["p_shut:1"]], [[0.8], [0.2], [0.4]])


def test_simulate_writes_the_true_states(run):
    done = run("simulate continuous.json 20 --seed 2 --states states.csv")
    rows = Path("states.csv").read_text().split()
    # A dwell in "shut" can end only from its second phase.
    assert rows == ["level,phase", *({"shut": "shut,1", "open": "open,0"}[level] for level in done.columns["level"])]
    assert run("simulate mmpp.json").out != run("simulate mmpp.json").out


@pytest.mark.parametrize("verb", ["", "fit", "show", "score", "decode", "predict", "simulate"])
def test_help(run, verb):
    done = run(f"{verb} --help")
    assert done.status == 0
    assert f"Usage: bimarkov {verb}" in done.out


@pytest.mark.parametrize("verb", ["", *(command.__name__ for command in COMMANDS)])
def test_every_help_has_an_example(run, verb):
    assert re.search(rf"For example:\s+.*bimarkov {verb}", run(f"{verb} --help").out)


@pytest.mark.parametrize("verb", ["fit", "show", "score", "decode", "predict", "simulate"])
def test_the_examples_in_the_help_run(run, verb):
    shutil.copy("mmpp.json", "model.json")
    run("simulate hidden.json -n 300 --seed 1 -o power.csv")
    examples = re.findall(r"(?m)^ +bimarkov (.*)", run(f"{verb} --help").out)
    assert {run(example).status for example in examples} == {0}


def test_channel_takes_the_reading_options(run):
    Path("dwells.csv").write_text("level;duration\n1;1,500\n0;2,500\n1;3,500\n")
    (patch,) = run("channel dwells.csv --decimal , --unit ms --dead-time 0 --json").json["patches"]
    assert patch["periods"][1] == {"count": 2, "mean": pytest.approx(2.5e-3)}
