import csv
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from hwflow.cli import main
from hwflow.config.files import bundled
from hwflow.config.flow import load_flow
from hwflow.flow import Run
from tests.commands import hwflow


@pytest.fixture(scope="module")
def quickstart(tmp_path_factory):
    run = tmp_path_factory.mktemp("quickstart")
    return run, hwflow("run", "quickstart", "-o", run)[0]


def test_quickstart_meets_its_figures(quickstart):
    _, metrics = quickstart
    pruned = metrics["prune"]
    assert metrics["verify"]["readback_accuracy"] >= 0.93
    assert metrics["bench"]["bench_accuracy"] >= 0.9
    assert pruned["phase_shifters_active"] <= 0.3 * pruned["phase_shifters_total"]
    assert metrics["train"]["zero_phase_share"] > 0


def test_the_numbers_reported_are_those_of_the_files(quickstart):
    run, metrics = quickstart
    with (run / "export-gds" / "heaters.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["name"].startswith("L")]
    power_mw = sum(float(row["phase_rad"]) for row in rows) * 25 / np.pi
    assert metrics["report-power"]["static_power_mw"] == pytest.approx(power_mw)
    assert metrics["export-gds"]["heaters"] == metrics["verify"]["heaters"] == len(rows)
    heights_um = np.load(run / "quantize" / "heights.npy")
    assert len(np.unique(heights_um)) <= 8
    np.testing.assert_allclose(Run(run).design().free_space.heights_um, heights_um)


@pytest.mark.parametrize("command", ["--help", "export-gds", "report-power"])
def test_light_commands_never_import_torch(quickstart, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "hwflow", command, quickstart[0]]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    modules = {line.rsplit("|", 1)[-1].strip() for line in imports.splitlines()}
    assert "click" in modules
    assert not modules & {"torch", "numba"}


def test_the_power_table_puts_designs_side_by_side(quickstart):
    printed = CliRunner().invoke(main, ["report-power", str(quickstart[0])]).stdout
    assert ["unpruned", "gated", "removed", "compiled"] in map(str.split, printed.splitlines())


def test_init_lists_what_it_can_copy():
    listed, _ = hwflow("init")
    assert "quickstart" in listed["flows"]
    assert all([*listed["flows"].values(), *listed["templates"].values()])
    assert "Did you mean 'generic'" in hwflow("init", "generik", code=2)[1]


@pytest.mark.parametrize("name", bundled("flows"))
def test_a_bundled_flow_trains(name, tmp_path):
    rng = np.random.default_rng(0)
    images, labels = rng.integers(0, 256, (40, 28, 28), np.uint8), np.arange(40) % 4
    np.savez(tmp_path / "data.npz", x_train=images, y_train=labels)
    changes = [f"data.source={tmp_path / 'data.npz'}", "train.epochs=1"]
    changes += ["train.distill.teacher_epochs=1"] * bool(load_flow(name).train.distill)
    if load_flow(name).model.optics.convolution:  # Its whole mask takes a minute to find.
        changes += ["model.optics.convolution={kernels: 8, focal_um: null}"]
    metrics, _ = hwflow("train", name, "-o", tmp_path / "run", *(f"--set={c}" for c in changes))
    assert Run(tmp_path / "run").design().classes == ("0", "1", "2", "3")
    assert metrics["epochs"] == 1


def test_a_whole_run_ends_in_one_screen(quickstart):
    run, metrics = quickstart
    result = CliRunner().invoke(main, ["run", "quickstart", "-o", str(run)])
    assert f"readback_accuracy={metrics['verify']['readback_accuracy']:.4g}" in result.stdout
    assert len(result.stdout.splitlines()) < 20 and f"results are in {run}" in result.stderr


def test_output_survives_a_stream_that_is_not_unicode():
    result = CliRunner(charset="cp1252").invoke(main, ["init"], catch_exceptions=False)
    assert r"2\u207f" in result.stdout


def test_a_flow_in_place_of_a_run_is_explained():
    result = CliRunner().invoke(main, ["verify", "quickstart"])
    assert result.exit_code == 2
    assert "quickstart is not a run directory. hwflow run FLOW makes one" in result.output


def test_the_list_of_commands_cuts_no_summary_short():
    listed = CliRunner().invoke(main, ["--help"], terminal_width=78).output.split("Commands:")[1]
    assert "..." not in listed
