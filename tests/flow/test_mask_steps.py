import numpy as np
import pytest
from PIL import Image

from hwflow.config.data import Data
from hwflow.config.flow import make_flow
from hwflow.config.optics import MaskSweep
from hwflow.data import load_dataset
from hwflow.errors import DesignCheckError, InputError
from hwflow.flow.directory import Run
from hwflow.flow.runner import run_flow, run_step
from hwflow.training.misalignment import sweep_mask_errors
from hwflow.training.task import Task


def flow(*overrides):
    optics = {"size": 16, "layers": 2, "pitch_um": 8, "spacing_um": 2500, "binning": 4}
    train = {"epochs": 8, "batch_size": 64, "learning_rate": 0.05, "electronics_learning_rate": 0.2}
    model = {"kind": "diffractive", "optics": optics}
    return make_flow({"process": "etched-silica", "model": model, "train": train}, overrides, "")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("masks") / "run"
    run_flow(flow(), path, train_only=True)
    return path


def test_fine_tuning_wins_back_most_of_what_two_levels_lose(run):
    tuning = ["quantize.levels=2", "quantize.epochs=6", "quantize.learning_rate=0.03"]
    metrics = run_step(run, "quantize", tuning)
    before, rounded = metrics["continuous_test_accuracy"], metrics["rounded_test_accuracy"]
    assert before - metrics["test_accuracy"] < (before - rounded) / 3
    heights_um = np.load(run / "quantize" / "heights.npy")
    assert np.unique(heights_um) == pytest.approx([0, 0.532 / 0.4607 / 2], rel=1e-4)
    greys = np.asarray(Image.open(run / "quantize" / "plate-2.png"))
    assert (greys == 65535 * (heights_um[1] > 0)).all()


def test_the_written_files_classify_as_the_design_does(run):
    tuning = ["quantize.levels=8", "quantize.epochs=2", "quantize.oversample=2"]
    designed = run_step(run, "quantize", tuning)["test_accuracy"]
    run_step(run, "export-masks", ["masks.formats=[stl, tiff]"])
    assert run_step(run, "verify")["readback_accuracy"] == pytest.approx(designed, abs=0.02)
    assert designed > 0.8 and 0.1 < Run(run).metrics()["quantize"]["detector_efficiency"] < 1


def test_heights_are_never_written_for_another_material(run):
    with pytest.raises(InputError, match="process"):
        run_step(run, "export-masks", ["process=greyscale-resist"])


def test_a_design_that_cannot_be_made_stops_before_training(tmp_path):
    with pytest.raises(DesignCheckError, match="spacing_um"):
        run_flow(flow("model.optics.spacing_um=400"), tmp_path / "run")
    assert not (tmp_path / "run" / "train").exists()


def test_training_with_misalignment_halves_its_cost(run, tmp_path):
    run_flow(flow("model.optics.errors.lateral_um=16"), tmp_path / "run", train_only=True)
    task = Task(load_dataset(Data(), seed=0))
    sweep, losses = MaskSweep(lateral_px=[2], axial_share=[], depth=[], trials=8), []
    for path in (run, tmp_path / "run"):
        nominal, shifted = sweep_mask_errors(
            Run(path).design("train"), task, task.dataset.test, sweep
        )
        assert shifted[:2] == ("lateral_um", 16)
        losses.append(nominal[2].mean() - shifted[2].mean())
    assert losses[1] < losses[0] / 2
