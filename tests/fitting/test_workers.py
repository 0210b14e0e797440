"""Fits on executors and on a Dask cluster equal local ones, bit for bit."""

import json
import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from distributed import Client, LocalCluster

import bimarkov as bm
from bimarkov.cli import main
from bimarkov.engine import shards, workers

BURSTY = bm.MMPP([[-0.3, 0.3], [0.6, -0.6]], [1, 12])
STICKY = bm.MMPP([[-1e-6, 1e-6], [1e-6, -1e-6]], [1, 1.01])  # its seams need transfer matrices
SHORT, LONG = BURSTY.simulate(1500, rng=0), BURSTY.simulate(shards.LEAST_SHARDED + 5000, rng=1)
RAGGED = [bm.Arrivals(part, tail=0.5) for part in np.split(LONG.gaps, [3, 900, 150_000, 150_100])]
JOBS = {
    "starts": lambda **more: bm.fit(SHORT, "map", phases=2, starts=5, **more),
    "order": lambda **more: bm.fit(SHORT, "mmpp", phases=range(1, 4), starts=3, tol=1e-6, **more),
    "constraints": lambda **more: bm.fit(SHORT, "mmpp", phases=2, starts=3, constraints=["rates[0] = 1"], **more),
    "one long record": lambda **more: bm.fit(LONG, "mmpp", phases=2, starts=2, tol=1e-6, **more),
    "transfer matrices": lambda **more: bm.fit(LONG, STICKY, method="em", max_iter=1, tol=0, **more),
    "ragged records": lambda **more: bm.fit(RAGGED, BURSTY, max_iter=2, tol=0, **more),
}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def assert_same(found, wanted):
    assert found.model == wanted.model
    assert np.array_equal(found.history, wanted.history)


def spy(kind):
    return mock.patch.object(kind, "_submit", autospec=True, side_effect=kind._submit)


@pytest.mark.parametrize("name", JOBS)
def test_on_a_cluster(client, name):
    wanted = JOBS[name]()
    with spy(workers.DaskWorkers) as submit:
        assert_same(JOBS[name](executor=client), wanted)
    assert submit.call_count > 1


def test_a_long_record_is_sent_once_and_in_halves(client):
    with (
        mock.patch.object(client, "scatter", side_effect=client.scatter) as scatter,
        spy(workers.DaskWorkers) as submit,
    ):
        bm.fit(LONG, BURSTY, method="em", max_iter=5, tol=0, executor=client)
    sizes = [len(call.args[0][0]) / LONG.gaps.nbytes for call in scatter.call_args_list]
    assert (len(sizes), submit.call_count) == (2, 12)
    assert 0.4 < min(sizes) < max(sizes) < 0.7


def test_the_command_takes_a_scheduler(client, tmp_path, capsys):
    np.savetxt(tmp_path / "gaps.csv", SHORT.gaps, header="gap", comments="")
    line = ["fit", str(tmp_path / "gaps.csv"), "--phases", "2", "--starts", "3", "--json"]
    with spy(workers.DaskWorkers) as submit:
        assert main([*line, "--scheduler", client.scheduler.address]) == 0
    assert submit.called
    wanted = bm.fit(SHORT, "mmpp", phases=2, starts=3).log_likelihood
    assert json.loads(capsys.readouterr().out)["log_likelihood"] == wanted


def killing(kind, victims, at):
    """Kill a worker just after that many tasks have been sent."""
    submit, calls = kind._submit, []

    def counted(*arguments, **keywords):
        calls.append(submit(*arguments, **keywords))
        if len(calls) == at:
            os.kill(victims()[0], signal.SIGKILL)
        return calls[-1]

    return mock.patch.object(kind, "_submit", counted)


def test_a_worker_is_killed_midway(client):
    fit = bm.fit(SHORT, BURSTY)
    wanted, before = JOBS["one long record"](), set(client.run(os.getpid).values())
    with killing(workers.DaskWorkers, lambda: sorted(before), 12):
        assert_same(JOBS["one long record"](executor=client), wanted)
    assert not before <= set(client.run(os.getpid).values())
    assert np.array_equal(fit.bootstrap(4, executor=client).values, fit.bootstrap(4).values)


@pytest.mark.parametrize("name", ["starts", "one long record"])
def test_on_threads(name):
    with ThreadPoolExecutor(2) as pool:
        assert_same(JOBS[name](executor=pool), JOBS[name]())
    assert not workers._held


def test_on_processes_that_break():
    wanted = JOBS["one long record"]()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_same(JOBS["one long record"](executor=pool), wanted)
        with killing(workers.Workers, lambda: list(pool._processes), 3), pytest.warns(RuntimeWarning, match="died"):
            assert_same(JOBS["one long record"](executor=pool), wanted)


def test_only_an_executor_will_do():
    with pytest.raises(bm.InputError, match="executor is 4"):
        bm.fit(SHORT, BURSTY, executor=4)
