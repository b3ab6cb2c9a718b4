import numpy as np
import pytest
import torch
from scipy.special import expit

from hwflow.config.mesh import Mesh
from hwflow.design.activation import Activation
from hwflow.design.network import Design
from hwflow.errors import InputError
from hwflow.importing.mapping import on_meshes
from hwflow.importing.perceptron import Dense, Perceptron
from hwflow.nn import Network

RNG = np.random.default_rng(0)
W, B, V, C = (RNG.normal(size=size) for size in ((7, 4), 7, (3, 7), 3))
W[2], B[3] = 0, -50  # A neuron that hears nothing, and one that never fires.
FUNCTIONS = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "silu": lambda x: x * expit(x)}


def design_for(name, samples):
    perceptron = Perceptron((Dense(W, B, Activation(name)), Dense(V, C)))
    features, layers = on_meshes(perceptron, samples, Mesh())
    return Design(("a", "b", "c"), (4,), features=features, layers=layers)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_powers_alone_give_the_signed_scores_of_new_samples(name):
    seen, new = np.split(RNG.normal([5, -3, 0, 1], [1, 0.1, 3, 1], (1100, 4)), [1000])
    scores = Network(design_for(name, seen))(torch.from_numpy(new)).detach().numpy()
    wanted = FUNCTIONS[name](new @ W.T + B) @ V.T + C
    assert wanted.min() < 0
    np.testing.assert_allclose(scores, wanted, atol=2e-3)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_with_no_data_every_corner_of_the_unit_cube_is_exact(name):
    corners = np.stack(np.meshgrid(*[[-1.0, 1.0]] * 4), -1).reshape(-1, 4)
    scores = Network(design_for(name, None))(torch.from_numpy(corners)).detach().numpy()
    np.testing.assert_allclose(scores, FUNCTIONS[name](corners @ W.T + B) @ V.T + C, atol=2e-3)


@pytest.mark.parametrize("mesh", [Mesh(encoder="phase"), Mesh(topology="reck")])
def test_a_mesh_that_cannot_hold_the_weights_is_refused(mesh):
    with pytest.raises(InputError, match=r"model\.mesh\."):
        on_meshes(Perceptron((Dense(W, B),)), None, mesh)
