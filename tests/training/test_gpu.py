"""What only a GPU can show."""

import numpy as np
import pytest
import torch

from hwflow.config.flow import Model
from hwflow.config.process import load_process
from hwflow.config.training import Augment, Train
from hwflow.nn import Network
from hwflow.training.loop import fit as loop
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.setup import TrainingSetup
from hwflow.training.start import initial_design

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
OPTICS = {"size": 32, "layers": 2, "spacing_um": 4000, "binning": 8, "efficiency_weight": 0.01}


MODELS = {
    "cascade": Model(kind="cascade", optics=OPTICS, mesh={"hidden": [12]}),
    "detectors": Model(kind="diffractive", optics=OPTICS | {"readout": "detectors"}),
    "butterfly": Model(kind="mesh", mesh={"hidden": [16], "topology": "butterfly"}),
    "convolution": Model(
        kind="diffractive",
        optics={"convolution": {"kernels": 8, "kernel_size": 3, "scatter": 0}, "binning": 2},
    ),
}


@pytest.fixture(params=MODELS)
def design(request, digits):
    return initial_design(MODELS[request.param], load_process("ideal"), digits, seed=0)


def weights_after(design, digits, recipe, device="cuda", checkpoints=None, **settings):
    setup = TrainingSetup(
        digits, Train(**settings), device=torch.device(device), checkpoints=checkpoints
    )
    model = setup.network(design)
    fit(model, setup, recipe, "test")
    return np.concatenate([weight.numpy(force=True).ravel() for weight in model.parameters()])


@pytest.mark.parametrize("beta_lasso", [False, True])
def test_a_replayed_step_is_the_step_itself(design, digits, monkeypatch, beta_lasso):
    recipe = Recipe(3, 0.03, 1e-5, beta_lasso, keep_best=False)
    replayed = weights_after(design, digits, recipe, momentum=0.5)
    monkeypatch.setattr(loop, "Replay", lambda step: step)
    np.testing.assert_array_equal(replayed, weights_after(design, digits, recipe, momentum=0.5))


def test_single_precision_trains_as_on_a_cpu(design, digits):
    recipe = Recipe(1, 0.003, keep_best=False)
    on_cpu = weights_after(design, digits, recipe, "cpu")
    on_gpu = weights_after(design, digits, recipe, half_precision=False)
    assert np.quantile(np.abs(on_gpu - on_cpu), 0.95) < 1e-4


def test_an_interrupted_fit_resumes_to_the_same_result(design, digits, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
    recipe, augment = Recipe(4, 0.03, keep_best=False), Augment(shift_px=1)
    whole = weights_after(design, digits, recipe, augment=augment)
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        two_epochs = iter([True, True])
        patch.setattr(Network, "is_sound", lambda _: next(two_epochs))
        weights_after(design, digits, recipe, checkpoints=tmp_path, augment=augment)
    assert list(tmp_path.iterdir())
    resumed = weights_after(design, digits, recipe, checkpoints=tmp_path, augment=augment)
    np.testing.assert_array_equal(resumed, whole)
