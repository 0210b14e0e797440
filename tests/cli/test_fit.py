import gzip
import io
import os
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import bimarkov as bm
from bimarkov.cli import inputs
from bimarkov.engine.threads import thread_count
from bimarkov.fitting.progress import Progress
from bimarkov.fitting.starts import FAMILIES
from bimarkov.io import Options, from_document, load, write_columns
from specimens import SPECIMENS


def test_it_prints_saves_and_says_how_it_read(run):
    done = run("fit gaps.csv --model mmpp --phases 2 -o m.json")
    model = load("m.json")
    assert (done.status, done.err) == (0, "Read 1,000 gaps from gaps.csv; column 'gap'.\n")
    assert done.out.startswith(str(model))
    assert f"Log-likelihood {model.log_likelihood(bm.read('gaps.csv')):,.4f} on 1,000 observations" in done.out
    np.testing.assert_allclose(model.rates, SPECIMENS["mmpp"].rates, rtol=0.2)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("--model MAP --phases 2 --seed 5 --starts 2 --tol 1e-4", {"phases": 2, "rng": 5, "starts": 2, "tol": 1e-4}),
        (
            "--start map.json --method em --max-iter 3 --tol 0 --initial estimate",
            {"model": SPECIMENS["map"], "method": "em", "max_iter": 3, "tol": 0, "initial": "estimate"},
        ),
    ],
)
def test_json_is_what_python_finds(run, flags, keywords):
    done, wanted = run(f"fit gaps.csv --json {flags}"), bm.fit(bm.read("gaps.csv"), **{"model": "map"} | keywords)
    assert from_document(done.json["model"]) == wanted.model
    for name in ("log_likelihood", "observations", "converged", "reason", "iterations"):
        assert done.json[name] == getattr(wanted, name)
    Path("result.json").write_text(done.out)
    assert load("result.json") == wanted.model


def test_every_family_says_what_it_reads():
    assert set(inputs.KINDS_OF_FAMILY) >= set(FAMILIES)


@pytest.mark.parametrize(
    ("family", "chosen"),
    {
        "mmpp": "mmpp",
        "bmap": "bmap",
        "continuous": "continuous",
        "mmmp": "continuous",
        "phase-type": "mmpp",
        "discrete": "discrete",
        "discrete-phase-type": "hidden --channel gaussian",
        "hidden": "hidden --channel gaussian",
        "hidden-vector": "hidden --channel gaussian",
        "hidden-poisson": "hidden --channel poisson",
    }.items(),
)
def test_what_simulate_writes_is_fitted_with_no_flags(run, family, chosen):
    run(f"simulate {family}.json -n 200 --seed 1 -o data.csv.gz")
    done = run("fit data.csv.gz --json")
    assert (done.json["model"]["family"], done.json["observations"]) == (chosen.split()[0], 200)
    assert f"Assuming --model {chosen}." in done.err


def test_counts_go_to_an_arrival_model(run):
    run("simulate mmpp.json -n 300 --seed 1 --width 0.5 -o counts.csv")
    np.testing.assert_allclose(run("fit counts.csv --json").json["model"]["rates"], [1, 20], rtol=0.3)
    assert run("decode mmpp.json counts.csv").columns["time"][-1] == 150


@pytest.mark.parametrize(
    ("name", "values", "flags", "assumed"),
    [
        ("value", [0, 1], "", "--model discrete"),
        ("state", [1, 2, 3], "", "--model discrete"),
        ("level", range(-98, -80), "", "--model hidden --channel gaussian"),
        ("count", range(9), "--model hidden", "--channel gaussian"),
        ("count", np.arange(9) / 2, "", "--model hidden --channel gaussian"),
        ("value", list("abc"), "--levels 2", "--model hidden --channel categorical"),
        ("x", np.arange(50) / 7, "--lags 1", "--model hidden --channel autoregression"),
        ("x", np.arange(50) / 7, "--model hidden --phases 1,1,1", "--channel gaussian"),
    ],
)
def test_what_is_assumed_of_a_series(run, name, values, flags, assumed):
    write_columns({name: np.random.default_rng(0).choice(values, 100)}, "series.csv")
    done = run(f"fit series.csv --starts 1 --max-iter 1 --tol 0 {flags}")
    assert (done.status, done.err.splitlines()[1]) == (0, f"Assuming {assumed}.")


def test_the_flags_of_hidden_chains_reach_the_fit(run):
    run("simulate hidden-vector.json -n 200 --seed 1 -o y.csv")
    model = from_document(run("fit y.csv --levels 3 --covariance diagonal --dt 0.5 --starts 1 --json").json["model"])
    assert (model.channel.variances.shape, model.dt) == ((3, 2), 0.5)


def test_wild_samples_are_listed(run):
    y = SPECIMENS["hidden"].simulate(1000, rng=1)
    y[[17, 600]] = 1e6
    write_columns({"value": y}, "y.csv")
    done = run("fit y.csv")
    assert "by index from 0: 17, 600." in done.out
    assert "Warning: Treated as missing 2" in done.err
    assert run("fit y.csv y.csv --json").json["set_aside"] == [[17, 600]] * 2
    assert run("fit y.csv --start hidden.json --wild keep --max-iter 0 --tol 0 --json").json["set_aside"] == []


def test_labels_that_look_alike_are_pointed_out(run):
    Path("dwells.csv").write_text("level,duration\nopen,1\nshut,2\nOpen.,1\nshut,3\n")
    assert "'Open.' and 'open' are taken as different labels" in run("fit dwells.csv --phases 1").err


def test_phases_may_differ_by_level(run):
    run("simulate continuous.json -n 200 --seed 1 -o dwells.csv")
    assert run("fit dwells.csv --phases 1,2 --starts 1 --json").json["model"]["phases"] == [1, 2]


def test_the_family_settles_what_bare_numbers_are(run, monkeypatch):
    text = Path("gaps.csv").read_text().removeprefix("gap\n")
    Path("bare.txt").write_text(text)
    assert "--kind" in run("fit bare.txt").err
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(text.encode()))))
    assert run("fit bare.txt - --model mmpp --phases 1 --json").json["observations"] == 2000


def test_every_reading_option_is_a_flag(run, monkeypatch):
    seen = {}
    monkeypatch.setattr(inputs, "read_table", lambda _, among, **options: seen.update(options) or bm.read(among[0]))
    flags = (
        "--kind gaps --column a --column 2 --size s --level l --group none --width 2 --resolution 0 --tail 1.5 "
        "--censored --unit ms --no-day-first --timezone UTC --sort --holes zero --decimal , --no-header --skip 3 "
        "--encoding cp1251 --sheet s --variable v --dead-time 0.5 --classes"
    )
    wanted = ["gaps", ["a", "2"], "s", "l", "none", 2, 0, 1.5, True, "ms", False, "UTC", True, "zero", ",", False, 3]
    for verb in ("fit", "score mmpp.json", "decode mmpp.json", "predict mmpp.json"):
        seen.clear()
        run(f"{verb} gaps.csv {flags}")
        seen["column"] = list(seen["column"])
        del seen["timed"]
        assert seen.keys() == {field.name for field in fields(Options)}
        assert [seen.pop(name) for name in ("time", "dead_time", "classes")] == [None, 0.5, True]  # time excludes holes
        assert list(seen.values()) == [*wanted, "cp1251", "s", "v"]


def test_threads_hold_only_during_the_fit(run, monkeypatch):
    before, seen = thread_count(), set()
    monkeypatch.setattr(Progress, "show", lambda *_: seen.add(thread_count()))
    run("fit gaps.csv --start mmpp.json --threads 7")
    assert (seen, thread_count()) == ({7}, before)


def test_running_out_of_iterations_is_said(run):
    done = run("fit gaps.csv --phases 2 --max-iter 2 --json")
    assert done.json["converged"] is False
    assert done.err.splitlines()[-1].startswith("Warning: The fit reached max_iter")


def test_ctrl_c_prints_and_saves_the_best_so_far(run, monkeypatch):
    def press(_, __, iteration, ___):
        if iteration == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "show", press)
    done, data = run("fit gaps.csv --start mmpp.json -o m.json"), bm.read("gaps.csv")
    assert done.status == 130
    assert "Interrupted, so this is the best model so far" in done.out
    assert load("m.json").log_likelihood(data) > SPECIMENS["mmpp"].log_likelihood(data)


def test_a_model_that_cannot_be_saved_is_still_printed(run, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    done = run("fit gaps.csv --start mmpp.json -o mmpp.json")
    assert (done.status, load("mmpp.json")) == (2, SPECIMENS["mmpp"])
    assert "MMPP with 2 phases" in done.out
    assert "No space left" in done.err


def test_a_range_of_sizes_and_a_constraint(run):
    orders = run("fit gaps.csv --phases 1-3 --starts 2 --json").json["orders"]
    assert [(row["phases"], row["parameters"]) for row in orders] == [(1, 1), (2, 4), (3, 9)]
    assert "chosen" in run("fit gaps.csv --phases 1-2").out
    assert "rising range" in run("fit gaps.csv --phases 3-1").err
    assert run("fit gaps.csv --phases 2 --constraint rates[0]=3 --constraint Q[0,1]=Q[1,0] -o m.json").status == 0
    model = bm.load("m.json")
    assert (model.rates[0], model.Q[0, 1]) == (3, pytest.approx(model.Q[1, 0]))
