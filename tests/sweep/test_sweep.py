import csv
import os
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from hwflow.flow import Run, run_flow
from hwflow.sweep import run_sweep
from hwflow.sweep.plan import Plan, axes_of
from hwflow.sweep.worker import Worker, attempt
from tests.commands import hwflow, write_flow


@pytest.fixture
def flow(tmp_path):
    labels = np.arange(80) % 2
    samples = np.eye(2)[labels] + np.random.default_rng(0).normal(0, 0.2, (80, 2))
    np.savez(tmp_path / "data.npz", x_train=samples, y_train=labels)
    train = {"epochs": 8, "learning_rate": 0.1, "electronics_learning_rate": 0.1}
    sections = {"train": train, "prune": None, "compile": {"epochs": 1}}
    return write_flow(tmp_path, data={"source": "data.npz"}, **sections)


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("hwflow.sweep.page.write_sweep_page", lambda *arguments: None)


@pytest.fixture
def made(monkeypatch):
    """The steps that are run and not copied. Jobs run in this process, which has torch loaded."""
    from hwflow.flow.catalogue import Step

    steps, run_step, one_at_a_time = [], Step.run, threading.Lock()

    def do(worker, job):
        with one_at_a_time:
            return attempt(job)

    monkeypatch.setattr(Worker, "do", do)
    monkeypatch.setattr(Step, "run", lambda *given: steps.append(given[0].name) or run_step(*given))
    return steps


def rows_of(folder):
    with (folder / "sweep.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_values_may_be_lists_null_sections_and_paths_and_may_vary_together():
    vary = [
        "model.mesh.hidden=[],[8, 4]",
        "prune,train.l1=[null, 0],[{rounds: 2}, 1e-4]",
        "data.source='a, #1: b.csv'",
    ]
    plan = Plan(flow={"seed": 7}, vary=axes_of(vary, in_turn=False), seeds=2)
    trials = [trial for point in plan.grid() for trial in plan.trials(point)]
    flows = [trial.flow for trial in trials]
    assert [
        (f.model.mesh.hidden, f.prune and f.prune.rounds, f.train.l1, f.seed) for f in flows
    ] == [
        (hidden, rounds, l1, seed)
        for hidden in ((), (8, 4))
        for rounds, l1 in ((None, 0), (2, 1e-4))
        for seed in (7, 8)
    ]
    assert all(flow.data.source.endswith("a, #1: b.csv") for flow in flows)
    assert len({trial.name for trial in trials}) == 8
    assert not set("".join(trial.name for trial in trials)) & set("/\\:#'\" ")


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["--vary", "train.epoch=1,2"], "Did you mean 'epochs'"),
        (["--vary", "train.epochs=1,-2"], "with train.epochs=-2"),
        (["--vary", "train.epochs"], "KEY=A,B"),
        (["--vary", "train.epochs="], "needs a list"),
        (["--vary", "train.epochs=1,1"], "twice"),
        (["--vary", "train.epochs=1", "--vary", "train.epochs=2"], "varied twice"),
        (["--vary", "train.epochs,train.l1=1,2"], "lists of 2 values"),
        (["--vary", "train.epochs=1,2", "--set", "train.epochs=3"], "cannot fix"),
        (["--vary", "seed=1,2"], "--seeds"),
        (["--until", "compil"], "Did you mean 'compile'"),
        (["--against", "crossings"], "STEP.METRIC"),
        (["--workers", "0"], "at least one"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(flow, tmp_path, arguments, told):
    assert told in hwflow("sweep", flow, *arguments, "-o", tmp_path / "out", code=2)[1]
    assert not (tmp_path / "out").exists()


def test_shared_steps_are_made_once_and_a_copy_goes_on_elsewhere(flow, tmp_path, made):
    vary = ["--vary", "compile.learning_rate=0.01,0.05", "--seeds", 2, "--workers", 3]
    hwflow("sweep", flow, *vary, "--until", "train", "-o", tmp_path / "here")
    assert made == ["train"] * 2
    there = shutil.move(tmp_path / "here", tmp_path / "there")
    data = shutil.move(tmp_path / "data.npz", tmp_path / "moved.npz")
    found = hwflow("sweep", there, "--set", f"data.source={data}", "--until", "compile")[0]
    assert made[2:] == ["compile"] * 4
    assert hwflow("sweep", there, "--until", "compile")[0] == found
    assert hwflow("sweep", there, "--no-run")[0] == found
    assert len(made) == 6

    changes = [f"data.source={data}", "compile.learning_rate=0.05", "seed=1"]
    alone = run_flow(flow, tmp_path / "alone", changes, until="compile")
    last = rows_of(there)[-1]
    assert Run(there / last["run"]).digests() == Run(tmp_path / "alone").digests()
    assert float(last["compile.test_accuracy"]) == alone["compile"]["test_accuracy"]


def test_a_failed_run_leaves_the_others_and_is_tried_again(flow, tmp_path, made):
    later, folder = tmp_path / "later.npz", tmp_path / "out"
    vary = {"data.source": [later, tmp_path / "data.npz"]}
    found = run_sweep(flow, vary, folder=folder, until="train")
    assert [row["status"] for row in rows_of(folder)] == ["failed", "done"]
    assert "later.npz" in rows_of(folder)[0]["error"] and found["chosen"]["point"] == 2
    shutil.copy(tmp_path / "data.npz", later)
    assert run_sweep(folder, until="train")["done"] == 2
    assert "No run" in hwflow("sweep", flow, "--vary=data.source=a,b", "-o", folder, code=1)[1]


def test_in_turn_takes_each_axis_from_the_best_point_so_far(flow, tmp_path, made):
    vary = {"train.epochs": [0, 8], "train.batch_size": np.array([16, 32])}
    found = run_sweep(flow, vary, folder=tmp_path / "out", until="train", in_turn=True)
    assert [point["values"] for point in found["points"]] == [
        {"train.epochs": 0},
        {"train.epochs": 8},
        {"train.epochs": 8, "train.batch_size": 16},
        {"train.epochs": 8, "train.batch_size": 32},
    ]


def test_a_killed_worker_is_replaced(flow, tmp_path, monkeypatch):
    started, start = [], Worker._start

    def start_and_kill_the_first(worker):
        started.append(start(worker))
        if len(started) == 1:
            threading.Timer(0.1, started[0].send_signal, [signal.SIGKILL]).start()
        return started[-1]

    monkeypatch.setattr(Worker, "_start", start_and_kill_the_first)
    assert run_sweep(flow, folder=tmp_path / "out", until="train")["done"] == 1
    assert len(started) == 2 and all(process.poll() is not None for process in started)


def test_torchrun_deals_the_runs_among_its_ranks(flow, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    sweep = ["sweep", flow, "--vary=train.epochs=1,2", "--until=train", "-o", tmp_path / "out"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [*launch, "--local-addr=127.0.0.1", "-m", "--", "hwflow", *sweep]
    subprocess.run(command, env=os.environ | loopback, timeout=300, check=True)
    rows = rows_of(tmp_path / "out")
    assert [row["status"] for row in rows] == ["done", "done"]
    assert [len(Run(tmp_path / "out" / row["run"]).metrics()) for row in rows] == [1, 1]
