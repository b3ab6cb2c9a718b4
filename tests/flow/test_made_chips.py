import csv
import shutil

import numpy as np
import pytest

from hwflow.design.circuit import Heater
from hwflow.design.elements import Kind
from hwflow.errors import InputError
from hwflow.flow import Run
from hwflow.flow.offsets import read_offsets
from tests.commands import hwflow, write_flow

TRIALS = {"trials": 20, "sigmas_pi": [0.05], "chips": 2, "passive_phases": "random"}


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chips")
    flow = write_flow(folder, compile={"epochs": 10, "trim_heaters": 6}, robustness=TRIALS)
    hwflow("train", flow, "-o", folder / "run")
    hwflow("prune", folder / "run", "--remove-ps")
    return folder / "run"


@pytest.fixture(scope="module")
def robustness(run):
    return hwflow("robustness", run)[0]


def test_trim_heaters_are_unpowered_phases(run):
    (circuit,) = Run(run).design().circuits
    assert list(circuit.kind[circuit.heater == Heater.UNPOWERED]) == [Kind.PHASE] * 6


def test_removed_heaters_err_less_than_gated_ones(run, robustness):
    rows = rows_of(run / "robustness" / "curves.csv")
    mean = {(row["design"], float(row["sigma_pi"])): float(row["mean_accuracy"]) for row in rows}
    nominal = pytest.approx(Run(run).metrics()["prune"]["test_accuracy"])
    assert mean["gated", 0] == mean["removed", 0] == nominal
    assert mean["gated", 0.05] < mean["removed", 0.05] < mean["removed", 0]


def test_a_chip_with_random_passive_phases_guesses(robustness):
    assert (
        robustness["pdk_errors"]["drive"]["mean_accuracy"] > robustness["nominal_accuracy"] - 0.03
    )
    assert robustness["uncalibrated_accuracy"] < 0.3
    assert "calibrated_accuracy" not in robustness | robustness["chips"][0]


def test_gain_cannot_undo_loss_under_receiver_noise(run, tmp_path):
    hwflow("init", "generic", tmp_path / "lossy.yaml")
    text = (tmp_path / "lossy.yaml").read_text().replace("grating_db: 3.5", "grating_db: 30")
    (tmp_path / "lossy.yaml").write_text(text)
    hwflow("train", write_flow(tmp_path, pdk="lossy.yaml"), "-o", tmp_path / "run")
    metrics, _ = hwflow("robustness", tmp_path / "run", "--set=robustness={trials: 2, chips: 0}")
    assert metrics["pdk_errors"]["receiver"]["mean_accuracy"] < metrics["nominal_accuracy"] - 0.3


def offsets_on_every_heater(run, path):
    hwflow("export-gds", run)
    names = [row["name"] for row in rows_of(run / "export-gds" / "heaters.csv")]
    offsets = np.random.default_rng(0).uniform(-3, 3, len(names))
    lines = [f"{name},{offset}" for name, offset in zip(names, offsets, strict=True)]
    path.write_text("\n".join(["name,offset_rad", *lines]))
    return path


def test_with_no_training_offsets_are_cancelled(run, tmp_path):
    offsets = offsets_on_every_heater(run, tmp_path / "offsets.csv")
    metrics, _ = hwflow("calibrate", run, offsets, "--set", "calibrate.epochs=0")
    assert metrics["uncalibrated_accuracy"] < 0.4
    # The new drives double the power, and some loops of a pruned mesh have no heater to answer it.
    assert metrics["calibrated_accuracy"] > metrics["nominal_accuracy"] - 0.12


@pytest.mark.parametrize("epochs", [0, 20])
def test_calibration_keeps_to_the_chips_power(run, tmp_path, epochs):
    run = shutil.copytree(run, tmp_path / "run")
    offsets = offsets_on_every_heater(run, tmp_path / "offsets.csv")
    most_mw = sum(float(row["power_mw"]) for row in rows_of(run / "export-gds" / "heaters.csv"))
    settings = f"--set=calibrate.epochs={epochs}", f"--set=bench.max_power_mw={most_mw}"
    metrics, _ = hwflow("calibrate", run, offsets, *settings)
    drawn_mw = sum(float(row["power_mw"]) for row in rows_of(run / "calibrate" / "heaters.csv"))
    assert metrics["static_power_mw"] == pytest.approx(drawn_mw)
    assert 0.6 * most_mw < drawn_mw <= most_mw


@pytest.mark.usefixtures("robustness")
def test_calibrate_reads_the_example_table(run):
    example = run / "robustness" / "example-offsets.csv"
    metrics, _ = hwflow("calibrate", run, example, "--set", "calibrate.epochs=20")
    assert metrics["calibrated_accuracy"] > metrics["uncalibrated_accuracy"] + 0.3


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,offset_rad\nL9C9W9,1", r"line 2.*has no 'L9C9W9'"),
        ("name,offset_rad\n{0},1\n{0},2", "listed twice"),
        ("name,offset_rad\n{0},90", "radians"),
        ("name,offset_rad\n{0},nan", "not a finite number"),
        ("name,offset_deg\n{0},1", "no column headed 'offset_rad'"),
        ("name,offset_rad,uper_lead_rad\n{0},1,1", "Did you mean 'upper_lead_rad'"),
    ],
)
def test_a_bad_offsets_table_is_refused(run, tmp_path, table, message):
    circuits = Run(run).design().circuits
    (tmp_path / "offsets.csv").write_text(table.format(circuits[0].names(0)[0]))
    with pytest.raises(InputError, match=message):
        read_offsets(tmp_path / "offsets.csv", circuits)


def test_a_compiled_run_exports_to_a_template_with_other_keys(run, tmp_path):
    moved = shutil.copytree(run, tmp_path / "moved")
    metrics, _ = hwflow("export-gds", moved, "--pdk", "cornerstone-220", "--core-only")
    in_mesh = Run(run).design().circuits[0].has_heater.sum()
    assert metrics["heaters"] - metrics["encoder_heaters"] == in_mesh
