"""The NumPy evaluation and the torch models are two accounts of one design, and must agree."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from hwflow.config.flow import make_flow
from hwflow.config.process import load_process
from hwflow.data import Dataset, Split
from hwflow.design import evaluation
from hwflow.design.activation import Activation
from hwflow.design.network import Detectors
from hwflow.design.response import DeviceResponse
from hwflow.nn.network import Network
from hwflow.training.start import initial_design

OPTICS = {"size": [10, 12], "layers": 2, "spacing_um": 1500, "initial_phase_rad": 2}


def design_of(model, samples, process="etched-silica"):
    split = Split(samples, np.arange(len(samples)) % 3)
    data = Dataset(split, split, split, ("a", "b", "c"), "")
    return initial_design(make_flow({"model": model}, (), "").model, load_process(process), data, 0)


def images(rows=7, columns=5):
    return np.random.default_rng(0).random((6, rows, columns), np.float32)


def assert_agree(design, samples):
    assert evaluation.samples_worth_evaluating(design) >= len(samples)
    with torch.no_grad():
        expected = Network(design).eval()(torch.from_numpy(samples)).numpy()
    assert np.ptp(expected, axis=0).max() > 1e-3 * np.abs(expected).max()
    found = evaluation.outputs(design, samples)
    np.testing.assert_allclose(found, expected, atol=2e-4 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("optics", "shape"),
    [
        ({"binning": 2, "response": "sqrt"}, (7, 5)),
        ({"encoding": "phase", "normalize_contrast": True, "input_size": 6}, (23, 17)),
        ({"readout": "detectors", "input_tiles": 2}, (4, 4)),
        ({"readout": "differential", "oversample": 2}, (12, 12)),
        ({"other_wavelengths_um": [0.6]}, (7, 5)),
    ],
)
def test_masks_as_trained_as_made_and_as_rounded(optics, shape):
    samples = images(*shape)
    design = design_of({"kind": "diffractive", "optics": OPTICS | optics}, samples)
    thin = design.free_space.with_fewest_cliffs()
    made = replace(thin, relief_oversample=2)
    for stack in (thin, made, made.rounded(np.arange(4) * np.pi / 2)):
        assert_agree(replace(design, free_space=stack), samples)


def test_plates_that_absorb_and_have_dead_space():
    design = design_of({"kind": "cascade", "optics": OPTICS | {"binning": 2}}, images())
    plate = replace(design.free_space.plate, extinction=0.02, fill_factor=0.9)
    stack = replace(design.free_space, plate=plate, relief_oversample=2)
    assert_agree(replace(design, free_space=stack), images())


@pytest.mark.parametrize("activation", ["softplus", "relu", "identity"])
@pytest.mark.parametrize("encoder", ["tree", "phase", "none"])
def test_meshes_with_losses_and_detectors(encoder, activation):
    rng = np.random.default_rng(0)
    samples = images() if encoder != "none" else rng.normal(5, 2, (6, 4))
    mesh = {"fft_side": 2, "hidden": [4], "encoder": encoder, "initial_phase_rad": 6}
    design = design_of({"mesh": mesh}, samples).with_response(DeviceResponse.lossy(0.3, 0.1))
    hidden, last = (
        replace(layer, detectors=Detectors(rng.uniform(0.5, 2, n), rng.normal(0, 0.3, n)))
        for layer, n in zip(design.layers, (4, 3), strict=True)
    )
    hidden = replace(hidden, activation=Activation(activation, reference=0.7))
    assert_agree(replace(design, layers=(hidden, last)), samples)


def test_what_it_cannot_evaluate_is_left_to_torch():
    design = design_of({"mesh": {"fft_side": 2, "hidden": [4], "activation": "tanh"}}, images())
    assert evaluation.samples_worth_evaluating(design) == 0
