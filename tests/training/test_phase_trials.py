from dataclasses import replace

import numpy as np
import pytest
import torch

from hwflow.data import Dataset, Split
from hwflow.design.activation import Activation
from hwflow.design.circuit import Heater
from hwflow.design.clements import svd_layer
from hwflow.design.encoder import Encoder
from hwflow.design.network import Design, Detectors, MeshLayer
from hwflow.design.response import DeviceResponse
from hwflow.nn.encoder import EncoderNet
from hwflow.nn.mesh_inference import MeshInference
from hwflow.nn.network import Network
from hwflow.nn.softplus import softplus_detectors
from hwflow.training.chips.phase_trials import phase_trials
from hwflow.training.setup import TrainingSetup
from tests.circuits import random_errors

CLASSES = ("a", "b", "c")


def pruned_design(rng, encoder=None, activation=None):
    layers = []
    for inputs, outputs in (6, 14), (14, 3):
        circuit = svd_layer(inputs, outputs)
        heater = rng.choice(3, len(circuit), p=[0.75, 0.05, 0.2]).astype(np.uint8)
        phase_rad = rng.uniform(0, 6, len(circuit)) * (heater == Heater.DRIVEN)
        detectors = Detectors(rng.uniform(0.5, 2, outputs), rng.normal(0, 0.1, outputs))
        own = encoder and Encoder("phase", rng.normal(size=inputs), rng.normal(size=inputs))
        layers.append(
            MeshLayer(replace(circuit, heater=heater, phase_rad=phase_rad), 2, detectors, own)
        )
    layers[0] = replace(layers[0], activation=activation)
    return Design(CLASSES, (6,), layers=tuple(layers))


def scores(design, samples, errors_rad=(0, 0)):
    """In NumPy, for the plain design."""
    for layer, error_rad in zip(design.layers, errors_rad, strict=True):
        circuit = replace(layer.circuit, phase_rad=layer.circuit.phase_rad + error_rad)
        reading = layer.gain * layer.detectors.gain * abs(samples @ circuit.matrix().T)
        samples = np.logaddexp(0, reading + layer.detectors.offset)
    return reading**2 + layer.detectors.offset


def setup_for(samples, labels):
    split = Split(samples, labels)
    return TrainingSetup(Dataset(split, split, split, CLASSES, "")), split


@pytest.mark.parametrize(
    "options", [{}, {"encoder": "phase"}, {"activation": Activation("relu", reference=1.0)}]
)
def test_the_quick_route_gives_the_networks_own_outputs(options):
    rng = np.random.default_rng(1)
    design = pruned_design(rng, **options)
    samples = rng.normal(size=(6000, 3)) @ (rng.normal(size=(3, 6)) + 1j * rng.normal(size=(3, 6)))
    model, encoded = Network(design), torch.tensor(samples, dtype=torch.complex64)
    expected = model.respond(encoded).detach()
    torch.testing.assert_close(MeshInference(model, encoded)(), expected, rtol=1e-4, atol=1e-3)
    setup, split = setup_for(encoded.numpy(), expected.argmax(1).numpy())
    assert phase_trials(design, [0, 1e-7], setup, split, 2, "").min() > 0.999


def test_the_fused_detectors_give_a_softplus_at_any_level():
    design = pruned_design(np.random.default_rng(1))
    design.circuits[0].outputs[[2, 5]] = -1
    stage = Network(design).requires_grad_(False).stages[0]
    stage.offset.copy_(torch.linspace(-25, 3, 14))
    parts = torch.logspace(-3, 2, 2400).reshape(24, 100).T.flip(1)
    parts = torch.cat([parts, parts.flip(1)])
    wanted = stage.detected(parts[:, :12] ** 2 + parts[:, 12:] ** 2)
    torch.testing.assert_close(softplus_detectors(stage, 14)(parts), wanted, rtol=1e-6, atol=5e-6)


def test_trials_agree_with_a_direct_monte_carlo():
    rng = np.random.default_rng(1)
    design, samples = pruned_design(rng), rng.normal(size=(200, 6)).astype(np.float32)
    labels = scores(design, samples).argmax(1)
    direct = []
    for _ in range(150):
        errors = [rng.normal(0, 0.12 * np.pi * each.has_heater) for each in design.circuits]
        answers = scores(design, samples, errors).argmax(1)
        # These classes are uneven, so each counts alike.
        direct.append(np.mean([np.mean(answers[labels == own] == own) for own in set(labels)]))
    (found,) = phase_trials(design, [0.12], *setup_for(samples, labels), 600, "")
    assert np.mean(direct) < 0.95
    assert found.mean() == pytest.approx(np.mean(direct), abs=3 * np.std(direct) / 150**0.5)


@pytest.mark.parametrize("kind", ["tree", "phase"])
def test_a_made_encoder_gives_the_reference_meshs_fields(kind):
    rng, response = np.random.default_rng(0), DeviceResponse.lossy(0.2, 0.1, 0.47)
    layer = MeshLayer(svd_layer(5, 3), encoder=Encoder(kind))
    feed, wanted = layer.feed(response), rng.normal(size=(7, 5)) + 1j * rng.normal(size=(7, 5))
    errors, model = random_errors(feed.circuit, rng), EncoderNet(layer, response)
    # Errors that are tensors go through the reference mesh.
    quick, plain = (model(torch.tensor(wanted), own) for own in (errors, errors.map(torch.tensor)))
    torch.testing.assert_close(quick, plain, rtol=1e-4, atol=1e-4)
    assert (quick - torch.tensor(wanted)).abs().max() > 0.5
