from dataclasses import replace

import numpy as np
import pytest
import torch

from hwflow.design.circuit import Part
from hwflow.design.elements import Kind
from hwflow.design.passes.dead import drop_dead
from hwflow.design.passes.fold import fold
from hwflow.design.topologies import full_shifters, layer_circuit
from hwflow.nn import Interferometer

UNITARY = ("clements", "reck", "butterfly")
SHAPES = [(1, 1), (2, 2), (1, 3), (3, 1), (8, 8), (7, 7), (5, 12), (17, 3)]


def scrambled(topology, inputs, outputs):
    circuit = layer_circuit(topology, inputs, outputs)
    phase_rad = np.random.default_rng(0).uniform(1, 2, len(circuit))
    return replace(circuit, phase_rad=phase_rad * circuit.driven)


@pytest.mark.parametrize("topology", ("svd", *UNITARY))
def test_every_input_reaches_every_output_and_the_kernel_agrees(topology):
    for inputs, outputs in SHAPES:
        circuit = scrambled(topology, inputs, outputs)
        matrix = circuit.matrix()
        assert matrix.shape == (outputs, inputs)
        assert np.abs(matrix).min() > 1e-7
        swept = Interferometer(circuit)(torch.eye(inputs)).detach().numpy().T
        np.testing.assert_allclose(swept, matrix, atol=1e-5)
        shifters = circuit.driven & (circuit.part != Part.SIGMA)
        assert shifters.sum() == full_shifters(topology, inputs, outputs)


@pytest.mark.parametrize(
    ("topology", "mzis", "depth"), [("clements", 28, 8), ("reck", 28, 13), ("butterfly", 12, 3)]
)
def test_eight_ports_have_the_published_size_and_are_unitary(topology, mzis, depth):
    circuit = scrambled(topology, 8, 8)
    assert circuit.count(Kind.MZI) == mzis
    assert len(set(circuit.column[circuit.kind == Kind.MZI])) == depth
    np.testing.assert_allclose(circuit.matrix() @ circuit.matrix().conj().T, np.eye(8), atol=1e-12)


@pytest.mark.parametrize("topology", ["clements", "reck"])
def test_a_full_mesh_moves_in_every_direction_of_the_unitary_group(topology):
    circuit = scrambled(topology, 5, 5)
    nudged = [replace(circuit, phase_rad=circuit.phase_rad + 1e-6 * one) for one in np.eye(25)]
    changes = np.array([(each.matrix() - circuit.matrix()).ravel() for each in nudged]) / 1e-6
    assert np.linalg.matrix_rank(np.hstack([changes.real, changes.imag]), tol=1e-4) == 25


@pytest.mark.parametrize("shape", [(9, 3), (3, 9)])
def test_three_ports_of_a_triangle_need_three_diagonals(shape):
    live = drop_dead(fold(layer_circuit("reck", *shape)))
    assert len(list(live.junctions())) == 8 + 7 + 6


@pytest.mark.parametrize("shape", SHAPES)
def test_a_butterfly_has_one_path_between_two_ports_and_no_idle_mzi(shape):
    circuit = layer_circuit("butterfly", *shape)
    np.testing.assert_allclose(np.abs(circuit.matrix()), np.eye(*shape[::-1]), atol=1e-12)
    # With even splits, one path through k stages passes 2^−k. Two paths would interfere.
    even = replace(circuit, phase_rad=np.where(circuit.kind == Kind.MZI, np.pi / 2, 0))
    lines = 2 ** np.ceil(np.log2(max(shape)))
    np.testing.assert_allclose(np.abs(even.matrix()) ** 2, 1 / lines)
    assert len(list(drop_dead(fold(circuit)).junctions())) == circuit.count(Kind.MZI)
