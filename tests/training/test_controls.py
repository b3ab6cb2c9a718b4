"""Controls, on problems whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from hwflow.config.flow import make_flow
from hwflow.config.process import load_process
from hwflow.data import Dataset, Split, load_dataset
from hwflow.design.weights import electronic_weights
from hwflow.flow.results import Benched, Controlled
from hwflow.nn.network import Network
from hwflow.nn.phases import phase_groups
from hwflow.training.controls import fitting
from hwflow.training.controls.models import FixedMeshes, LinearLayer
from hwflow.training.controls.sampling import sampling_error
from hwflow.training.setup import TrainingSetup
from hwflow.training.start import initial_design

OPTICS = {"size": 8, "layers": 1, "pitch_um": 8, "spacing_um": 300, "binning": 2}


def dataset_of(samples, labels):
    splits = [Split(samples[n::3], labels[n::3]) for n in range(3)]
    return Dataset(*splits, tuple(map(str, np.unique(labels))), "")


def stripes():
    """The two classes light odd or even columns, which a camera that bins pairs cannot tell."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 600)
    lit = np.arange(8) % 2 == labels[:, None, None]
    return dataset_of((lit * rng.uniform(0.8, 1, (600, 8, 8))).astype(np.float32), labels)


def start_of(model, dataset):
    flow = make_flow({"model": model}, (), "test")
    return initial_design(flow.model, load_process("ideal"), dataset, seed=0)


def test_the_linear_control_is_as_strong_as_scikit_learns():
    data = load_dataset(make_flow({}, (), "test").data)
    train, test = (split.samples.reshape(len(split), -1) for split in (data.train, data.test))
    peer = LogisticRegression(max_iter=200).fit(train, data.train.labels)
    found = fitting.linear(TrainingSetup(data), epochs=20)
    assert found.test >= peer.score(test, data.test.labels) - 0.015
    assert found.weights == peer.coef_.size + peer.intercept_.size


def test_the_linear_control_takes_a_table_of_whole_numbers():
    samples = np.random.default_rng(0).integers(0, 3000, (300, 2)).astype(np.uint16)
    data = dataset_of(samples, (samples[:, 0] > samples[:, 1]).astype(int))
    assert fitting.linear(TrainingSetup(data), epochs=20).test > 0.9


def test_the_test_set_has_no_part_in_tuning():
    data = stripes()
    swapped = replace(data, test=Split(data.test.samples, 1 - data.test.labels))
    found = fitting.linear(TrainingSetup(swapped), epochs=5)
    assert (found.validation, found.test) == (1, 0)


def test_with_no_optics_the_camera_sees_the_image_and_with_them_it_sees_it_diffracted():
    setup = TrainingSetup(data := stripes())
    start = start_of({"kind": "diffractive", "optics": OPTICS}, data)
    assert fitting.no_optics(start, setup, epochs=10).test < 0.65
    untrained = fitting.untrained_optics(start, setup, epochs=10)
    assert untrained.test > 0.95
    assert untrained.weights == electronic_weights(start) == 2 * 16 + 2


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        # A gain for each layer, and a gain and an offset for each detector.
        ({"mesh": {"fft_side": 2, "hidden": [3]}}, 2 + 2 * (3 + 2)),
        ({"mesh": {"fft_side": 2, "encoder": "phase"}}, 1 + 2 * 2 + 2 * 5),
        ({"kind": "cascade", "optics": OPTICS}, 2 * 16 + 1 + 2 * 2),
    ],
)
def test_untrained_meshes_are_the_network_with_only_its_electronics_free(model, weights):
    setup = TrainingSetup(data := stripes())
    start = start_of(model, data)
    fixed = FixedMeshes(Network(start), setup.device)
    expected = setup.outputs(Network(start), data.test)
    np.testing.assert_allclose(setup.outputs(fixed, data.test), expected, rtol=1e-3, atol=1e-5)
    assert not phase_groups(fixed)
    assert fitting.untrained_optics(start, setup, epochs=1).weights == weights
    assert electronic_weights(start) == weights


@pytest.mark.parametrize("sizes", [(150, 150), (270, 30)])
def test_the_sampling_error_is_the_spread_of_scores_on_drawn_test_sets(sizes):
    labels = np.repeat([0, 1], [3 * size for size in sizes])
    setup = TrainingSetup(dataset_of(np.zeros((len(labels), 1)), labels))
    recalls = np.random.default_rng(0).binomial(sizes, 0.8, (20_000, 2)) / sizes
    found = sampling_error(0.8, setup.objective, setup.dataset.test)
    assert found == pytest.approx(recalls.mean(1).std(), rel=0.03)


@pytest.mark.parametrize(
    ("design", "bench", "start"),
    [
        (0.95, None, ""),
        (0.905, None, "A control does as well. Logistic regression"),
        (0.85, None, "A control wins. Logistic regression"),
        (0.95, 0.85, "A control wins"),
    ],
)
def test_a_design_that_is_not_clearly_ahead_is_told_so(design, bench, start):
    controlled = Controlled(
        design_accuracy=design,
        sampling_error=0.01,
        test_samples=900,
        electronic_weights=5,
        linear_test_accuracy=0.9,
        untrained_optics_test_accuracy=0.3,
    )
    benched = bench and Benched(bench_accuracy=bench, bench_power_mw=1, readings=1, chips=[])
    warning = controlled.warning(benched)
    assert warning.startswith(start) and bool(warning) == bool(start)


def test_a_linear_layer_takes_and_gives_weights_for_the_values_as_they_are(digits):
    layer = LinearLayer(lambda samples: samples, TrainingSetup(digits), 100)
    rng = np.random.default_rng(0)
    weight, bias = rng.normal(size=(10, 64)), rng.normal(size=10)
    layer.start_from(weight, bias)
    samples = digits.test.samples
    wanted = samples.reshape(-1, 64) @ weight.T + bias
    found = layer.respond(layer.encode(torch.from_numpy(samples))).detach()
    np.testing.assert_allclose(found, wanted, atol=1e-4)
    for given, taken in zip(layer.arrays(), (weight, bias), strict=True):
        np.testing.assert_allclose(given, taken, atol=1e-4)
