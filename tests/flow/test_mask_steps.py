import shutil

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
from hwflow.nn.trainable import AS_DESIGNED
from hwflow.training.plates.misalignment import sweep_mask_errors
from hwflow.training.setup import TrainingSetup


def flow(*overrides):
    optics = {"size": 16, "layers": 2, "pitch_um": 8, "spacing_um": 2500, "binning": 4}
    train = {"epochs": 8, "batch_size": 64, "learning_rate": 0.05, "electronics_learning_rate": 0.2}
    model = {"kind": "diffractive", "optics": optics}
    sections = {"process": "etched-silica", "model": model, "train": train, "controls": None}
    return make_flow(sections, overrides, "")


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
    setup = TrainingSetup(load_dataset(Data(), seed=0))
    sweep, losses = MaskSweep(lateral_px=[2], axial_share=[], depth=[], trials=8), []
    for path in (run, tmp_path / "run"):
        nominal, shifted, *_ = sweep_mask_errors(
            Run(path).design("train"), setup, setup.dataset.test, sweep
        )
        assert shifted[:2] == ("lateral_um", 16)
        losses.append(nominal[2].mean() - shifted[2].mean())
    assert losses[1] < losses[0] / 2


def test_depth_is_swept_for_each_plate_alone_and_for_all_alike(run, monkeypatch):
    def difference_of_depths(setup, model, split, errors=AS_DESIGNED):
        fault = errors.plates
        return 0 if fault is None else float(fault[0, 3] / fault[1, 3] - 1)

    monkeypatch.setattr(TrainingSetup, "merit", difference_of_depths)
    setup, design = TrainingSetup(load_dataset(Data(), seed=0)), Run(run).design("train")
    sweep = MaskSweep(lateral_px=[], axial_share=[], depth=[0.1], trials=4)
    _, alone, shared, *_ = sweep_mask_errors(design, setup, setup.dataset.test, sweep)
    assert alone[0] == "depth" and alone[2].all()
    assert shared[0] == "shared_depth" and (shared[2] == 0).all()


def test_a_flow_with_no_settings_for_it_closes_the_gap_to_its_reliefs(tmp_path, monkeypatch):
    detectors = flow("model.optics.readout=detectors", "model.optics.spacing_um=1000")
    with monkeypatch.context() as patch:
        patch.setattr("hwflow.training.plates.relief_fit.ROUND_UPDATES", ())
        untuned = run_flow(detectors, tmp_path / "untuned", train_only=True)["train"]
    modelled = untuned["thin_model_test_accuracy"]
    assert untuned["test_accuracy"] < modelled - 0.04
    trained = run_flow(detectors, tmp_path / "run", train_only=True)["train"]
    run_step(tmp_path / "run", "export-masks")
    read_back = run_step(tmp_path / "run", "verify")["readback_accuracy"]
    assert read_back == pytest.approx(trained["test_accuracy"], abs=0.005)
    assert read_back > modelled - 0.02 and trained["cliff_share"] < 0.1


def test_rounding_is_tuned_for_unasked_where_it_costs_accuracy(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    coarse = run_step(copy, "quantize", ["quantize={levels: 2}"])
    assert coarse["test_accuracy"] > coarse["rounded_test_accuracy"] + 0.05


def test_the_slm_process_writes_frames_that_read_back_as_designed(tmp_path):
    metrics = run_flow(flow("process=slm", "quantize.levels=256"), tmp_path / "run")
    assert "rounded_test_accuracy" not in metrics["quantize"]
    assert "export-gds" not in metrics and metrics["verify"]["mask_formats"] == ["slm"]
    designed = metrics["quantize"]["test_accuracy"]
    assert metrics["verify"]["readback_accuracy"] == pytest.approx(designed, abs=0.005)


def test_a_sweep_of_masks_counts_its_own_trials_and_judges_yield_by_the_design(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    coarse = run_step(copy, "quantize", ["quantize={levels: 4, epochs: 0}"])
    assert coarse["test_accuracy"] < 0.9
    sweep = "robustness.masks={trials: 3, lateral_px: [0.01], axial_share: [], depth: []}"
    metrics = run_step(copy, "robustness", [sweep, "robustness.masks.noise_share=[0.001, 0.5]"])
    assert metrics["mask_trials"] == 3 and "trials" not in metrics
    assert [row["yield"] for row in metrics["mask_errors"][:2]] == [1, 1]
    swept = {row["error"] for row in metrics["mask_errors"] + metrics["light_errors"]}
    assert swept >= {"tilt_mrad", "reflectance", "absorption", "bandwidth_nm", "overexposure"}
    noisy = [row for row in metrics["light_errors"] if row["error"] == "noise_share"]
    assert noisy[0]["mean_accuracy"] > noisy[-1]["mean_accuracy"] + 0.05
