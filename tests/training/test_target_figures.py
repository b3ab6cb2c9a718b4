"""Each target's figures, on outputs whose figures are known in closed form."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import r2_score

import hwflow
from hwflow.config.data import Data
from hwflow.data.beams import hermite_gauss
from hwflow.data.dataset import Source
from hwflow.data.pairs import paired_dataset
from hwflow.training.objective import objective_of


def objective_for(target, samples, wanted):
    source = Source({"train": (np.array(samples), np.array(wanted))})
    return objective_of(paired_dataset(source, Data(source="pairs", target=target)))


def figures(objective, outputs):
    return objective.figures(torch.as_tensor(np.array(outputs)), objective.dataset.test)


def test_numbers_are_scored_as_scikit_learn_scores_them():
    rng = np.random.default_rng(0)
    wanted = rng.normal([5, -300], [1, 80], (100, 2))
    objective = objective_for("numbers", rng.normal(size=(100, 3)), wanted)
    train, test = objective.dataset.train.labels, objective.dataset.test.labels
    given = test + rng.normal(0, [0.5, 10], test.shape)
    found = figures(objective, (given - train.mean(0)) / train.std(0))
    assert found["r2"] == pytest.approx(r2_score(test, given))
    assert found["rms_error"] == pytest.approx(np.sqrt(np.mean((given - test) ** 2)))


def test_an_images_figures_are_those_at_its_best_exposure():
    objective = objective_for("images", np.ones((1, 1, 1)), [[[1.0, 1.0], [0.0, 0.0]]])
    found = figures(objective, [[[[0.3, 0.3], [0.1, 0.1]]]])
    # Three times as bright it is 0.9, 0.9, 0.3, 0.3, with a mean squared error of 0.05.
    assert found == pytest.approx({"fidelity": 0.9, "psnr_db": 13.0103, "efficiency": 0.6}, 1e-5)
    assert objective.guesswork(torch.ones(1, 1, 2, 2), objective.dataset.test)


def test_a_transform_minds_the_phases_between_pairs_and_a_sorter_does_not():
    turned = 0.5 * np.diag([1, 1j])
    transform, sorter = (objective_for(kind, np.eye(2), np.eye(2)) for kind in ("fields", "modes"))
    assert figures(transform, turned)["fidelity"] == pytest.approx(0.5)
    assert figures(transform, 0.5j * np.eye(2))["fidelity"] == pytest.approx(1)
    assert figures(transform, 0.5j * np.eye(2))["insertion_loss_db"] == pytest.approx(6.0206)
    assert figures(sorter, turned)["fidelity"] == pytest.approx(1)


def test_a_sorters_crosstalk_is_all_that_the_worst_input_leaks():
    modes = np.array([hermite_gauss(24, 3, orders) for orders in [(0, 0), (0, 1), (1, 0)]])
    shares = np.array([[0.8, 0.001, 0], [0.002, 0.4, 0.002], [0, 0, 0.3]])
    outputs = np.tensordot(1j * np.sqrt(shares), modes, 1)[:, None]
    expected = {
        "efficiency": 0.5,
        "insertion_loss_db": 3.0103,
        "crosstalk_db": -20,
        "mode_dependent_loss_db": 10 * np.log10(0.8 / 0.3),
    }
    assert figures(objective_for("modes", 7 * modes, modes), outputs) == pytest.approx(
        expected, 1e-4
    )


def test_only_the_objectives_and_the_readers_ask_for_a_targets_kind():
    root, asks = Path(hwflow.__file__).parent, r"\b(target|target\.kind) (==|!=|in|not in) [(\"]"
    files = [path for path in root.rglob("*.py") if re.search(asks, path.read_text("utf-8"))]
    assert {path.parent.name for path in files} == {"data", "objective"}
