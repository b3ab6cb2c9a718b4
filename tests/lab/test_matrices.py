"""An imported matrix as its own target."""

import csv
import shutil

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import unitary_group

from hwflow.errors import DesignCheckError, InputError
from hwflow.flow import Run
from hwflow.lab import CalibratedMesh, SimulatedBench, bring_up
from hwflow.lab.matrix_scores import matrix_scores
from hwflow.lab.port_phases import fidelity_but_for_ports
from hwflow.lab.stored_run import job_of
from tests.commands import hwflow

WANTED = unitary_group.rvs(4, random_state=0)


def fidelity(wanted, found):
    return abs(np.vdot(wanted, found) / np.linalg.norm(wanted) / np.linalg.norm(found)) ** 2


def turned(matrix, phases):
    return matrix * np.exp(1j * (phases[: len(matrix), None] + phases[len(matrix) :]))


@pytest.fixture
def run(matrix, tmp_path):
    return shutil.copytree(matrix.run, tmp_path / "run")


@pytest.fixture(scope="module")
def brought_up(matrix, tmp_path_factory):
    run = shutil.copytree(matrix.run, tmp_path_factory.mktemp("brought_up") / "run")
    return run, bring_up(run, SimulatedBench(run))


def test_only_the_ports_phases_are_forgiven():
    rng = np.random.default_rng(0)
    assert fidelity_but_for_ports(WANTED, turned(WANTED, rng.normal(size=8))) == pytest.approx(1)
    scrambled = WANTED * np.exp(1j * rng.normal(0, 0.5, (4, 4)))
    best = minimize(lambda phases: -fidelity(WANTED, turned(scrambled, phases)), np.zeros(8))
    assert fidelity_but_for_ports(WANTED, scrambled) == pytest.approx(-best.fun, abs=1e-6)
    assert -best.fun < 0.97


def test_a_made_mesh_applies_the_imported_matrix(brought_up):
    run, found = brought_up
    bench, chip = SimulatedBench(run), found.chip
    before, after = (
        bench.true_matrix(chip.volts(drive_rad))
        for drive_rad in (chip.nominal_drive_rad, found.calibration.drive_rad)
    )
    assert fidelity_but_for_ports(WANTED, before) < 0.9
    assert fidelity_but_for_ports(WANTED, after) > 0.995
    volts = chip.volts(found.calibration.drive_rad)[None]
    read_mw = np.vstack([bench.measure(volts, port) for port in range(4)]).T
    read = np.sqrt(read_mw.clip(0) / chip.pdk.variation.laser_power_mw)
    np.testing.assert_allclose(
        found.calibration.electronics.gains[0] * read, abs(WANTED), atol=0.06
    )
    # A real chip is scored with no sight of its fields.
    estimate = matrix_scores(found, job_of(run).aims, bench).fidelity
    assert estimate == pytest.approx(fidelity_but_for_ports(WANTED, after), abs=1e-3)


def test_other_matrices_take_no_readings_and_share_their_port_phases(brought_up):
    run, bench = brought_up[0], SimulatedBench(brought_up[0])
    others = [*unitary_group.rvs(4, size=6, random_state=1), np.eye(4), np.fft.fft(np.eye(4))]
    mesh = CalibratedMesh(run)
    made = [bench.true_matrix(mesh.setting_for(other).volts) for other in others]
    assert min(map(fidelity_but_for_ports, others, made)) > 0.99
    trim = minimize(lambda phases: -fidelity(others[0], turned(made[0], phases)), np.zeros(8)).x
    assert min(map(fidelity, others, [turned(each, trim) for each in made])) > 0.95


def test_the_command_writes_the_volts_of_another_matrix(brought_up, tmp_path):
    run, other = brought_up[0], unitary_group.rvs(4, random_state=2)
    np.save(tmp_path / "other.npy", other)
    command = "set-matrix", run, tmp_path / "other.npy", "-o", tmp_path / "other.csv"
    predicted = hwflow(*command)[0]["predicted_fidelity"]
    with (tmp_path / "other.csv").open() as file:
        volts = np.array([float(row["voltage_v"]) for row in csv.DictReader(file)])
    made = SimulatedBench(run).true_matrix(volts)
    assert fidelity_but_for_ports(other, made) == pytest.approx(predicted, abs=1e-3)
    assert "exists" in hwflow(*command, code=2)[1]


@pytest.mark.parametrize(
    ("other", "error", "named"),
    [
        (np.eye(3), InputError, r"shaped \(4, 4\)"),
        (np.full((4, 4), np.nan), InputError, "finite"),
        (np.ones((4, 4)), DesignCheckError, "only unitaries"),
    ],
)
def test_a_matrix_that_the_mesh_cannot_apply_is_refused(brought_up, other, error, named):
    with pytest.raises(error, match=named):
        CalibratedMesh(brought_up[0]).setting_for(other)


def test_robustness_gives_the_fidelity_under_errors(run):
    settings = "--set=robustness={trials: 30, sigmas_pi: [0.02], chips: 1}"
    metrics, _ = hwflow("robustness", run, settings)
    assert metrics["scored_by"] == "fidelity"
    rng, (circuit,) = np.random.default_rng(0), Run(run).design().circuits
    nominal_rad, direct = circuit.phase_rad.copy(), []
    for _ in range(200):
        circuit.phase_rad[:] = rng.normal(nominal_rad, 0.02 * np.pi)
        direct.append(fidelity(WANTED, circuit.matrix()))
    lost = 1 - metrics["mean_score_by_sigma_pi"]["unpruned"]["0.02"]
    assert lost == pytest.approx(1 - np.mean(direct), rel=0.3)


def test_with_no_training_a_whole_mesh_cancels_its_offsets_and_the_heat_of_that(run):
    hwflow("robustness", run, "--set=robustness={trials: 2, sigmas_pi: [], passive_phases: random}")
    offsets = run / "robustness" / "example-offsets.csv"
    metrics, _ = hwflow("calibrate", run, offsets, "--set=calibrate.epochs=0")
    assert metrics["uncalibrated_score"] < 0.5
    assert metrics["calibrated_score"] > 0.985


def test_pruning_trades_heaters_against_fidelity(run):
    settings = "--set=prune={budget: {heaters: 13}, rounds: 3, final_epochs: 5, remove_ps: true}"
    hwflow("prune", run, settings)
    design, metrics = Run(run).design(), Run(run).metrics()["compile"]
    assert metrics["heaters"] <= 13
    found = fidelity(WANTED, design.circuits[0].matrix(design.response))
    assert 0.8 < found == pytest.approx(metrics["test_fidelity"], abs=1e-4)
    hwflow("export-gds", run)
    assert hwflow("verify", run)[0]["fidelity"] > 0.99
    assert "pruning" in hwflow("report", run)[0]["figures"]


def test_a_chip_with_no_heater_is_refused(tmp_path):
    np.save(tmp_path / "one.npy", [[2.0]])
    hwflow("import", tmp_path / "one.npy", "-o", tmp_path / "run")
    hwflow("export-gds", tmp_path / "run")
    assert "no heater" in hwflow("bench", tmp_path / "run", code=2)[1]
