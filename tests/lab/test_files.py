"""Bring-up through tables of volts and of powers."""

import shutil

import numpy as np
import pytest

from hwflow.lab import SimulatedBench, bring_up, classify
from hwflow.lab.exported import ports
from tests.commands import hwflow
from tests.lab.chips import swapping


def measured(run):
    hwflow("probe", run)
    plan = np.loadtxt(run / "probe" / "plan.csv", delimiter=",", skiprows=1)
    return SimulatedBench(run).measure(plan[:, 1:])


def table_of(run, powers_mw, rows=slice(None)):
    path, numbered = run.parent / "powers.csv", np.c_[1 : len(powers_mw) + 1, powers_mw]
    header = ",".join(["row", *ports(run / "export-gds")[1]])
    np.savetxt(path, numbered[rows], delimiter=",", header=header, comments="")
    return path


def test_files_give_what_python_gives(run):
    bring_up(run, SimulatedBench(run))
    by_python = shutil.move(run / "lab" / "1", run.parent)
    hwflow("probe", run)
    powers_mw = np.loadtxt(f"{by_python}/powers.csv", delimiter=",", skiprows=1)[:, 1:]
    metrics, _ = hwflow("calibrate", run, table_of(run, powers_mw, slice(None, None, -1)))
    assert metrics["twin_error"] < 0.02
    for name in "plan.csv", "heaters.csv", "electronics.json":
        assert (run / "calibrate" / name).read_text() == (run.parent / "1" / name).read_text()
    assert classify(run, SimulatedBench(run), 4 * np.eye(3)) == ["c0", "c1", "c2"]

    drifted = SimulatedBench(run)
    drifted.drift(0.15)
    plan = np.loadtxt(run / "probe" / "plan-after-drift.csv", delimiter=",", skiprows=1)
    table = table_of(run, drifted.measure(plan[:, 1:]))
    metrics, _ = hwflow("calibrate", run, table, "--after-drift")
    assert metrics["readings"] == 100 and metrics["twin_error"] < 0.02
    assert classify(run, drifted, 4 * np.eye(3)) == ["c0", "c1", "c2"]


@pytest.mark.parametrize(
    ("mistake", "rows", "named"),
    [
        (lambda mw: 10 * np.log10(mw.clip(1e-9)), slice(None), "dBm"),
        (lambda mw: mw.clip(None, np.quantile(mw, 0.9)), slice(None), "saturated"),
        (np.asarray, slice(2, None), "rows: 1, 2."),
        (np.asarray, [0, 1, 1], "row 2 is listed twice"),
        (swapping(0, 2), slice(None), "swapped"),
    ],
)
def test_a_mistake_in_the_table_is_named(run, mistake, rows, named):
    table = table_of(run, mistake(measured(run)), rows)
    assert named in hwflow("calibrate", run, table, code=2)[0]["error"]
    assert not (run / "calibrate").exists()


def test_powers_need_a_plan(run):
    table = table_of(run, np.ones((5, 3)))
    assert "hwflow probe" in hwflow("calibrate", run, table, code=2)[1]


def test_a_matrix_is_probed_a_port_at_a_time(matrix, tmp_path):
    run = shutil.copytree(matrix.run, tmp_path / "run")
    hwflow("probe", run)
    plan = np.loadtxt(run / "probe" / "plan.csv", str, delimiter=",", skiprows=1)
    bench, inputs = matrix.bench(), ports(run / "export-gds")[0]
    powers_mw = [
        bench.measure(plan[plan[:, 1] == name, 2:].astype(float), port)
        for port, name in enumerate(inputs)
    ]
    np.savetxt(tmp_path / "bare.csv", np.vstack(powers_mw), delimiter=",")
    assert hwflow("calibrate", run, tmp_path / "bare.csv")[0]["twin_error"] < 0.03
