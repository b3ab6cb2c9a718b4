"""The meshes that a layer can be made of. Each is a `Circuit` with every heater driven, at zero."""

import numpy as np

from hwflow.config.mesh import Topology
from hwflow.design.butterfly import butterfly_layer, butterfly_shifters
from hwflow.design.circuit import Circuit, Part
from hwflow.design.clements import circuit_of, mesh_columns, rectangle, svd_layer


def layer_circuit(topology: Topology, inputs: int, outputs: int) -> Circuit:
    """The unpruned circuit of one layer.

    Args:
        topology: `svd` is V†, Σ and U. The others are one unitary, as wide as the wider side.
        inputs: How many fields enter.
        outputs: How many are read.

    Example:
        >>> layer_circuit("reck", 5, 3).matrix().shape
        (3, 5)
    """
    build = {
        "svd": svd_layer,
        "clements": _clements_layer,
        "reck": _reck_layer,
        "butterfly": butterfly_layer,
    }[topology]
    return build(inputs, outputs)


def full_shifters(topology: Topology, inputs: int, outputs: int) -> int:
    """The phase shifters of `layer_circuit`, which pruning is measured against. Σ has none."""
    if topology == "butterfly":
        return butterfly_shifters(inputs, outputs)
    return inputs**2 + outputs**2 if topology == "svd" else max(inputs, outputs) ** 2


def _clements_layer(inputs: int, outputs: int) -> Circuit:
    return _unitary_layer(rectangle(max(inputs, outputs)), inputs, outputs)


def _reck_layer(inputs: int, outputs: int) -> Circuit:
    """The triangle of Reck et al. (Phys. Rev. Lett. 73, 58), with its apex on the first wire.

    The first M ports of either side then meet only M of its diagonals, which is the least that
    any mesh needs for M rows or columns of a unitary.
    """
    apex = max(inputs, outputs) - 2
    stages = [np.arange(abs(stage - apex), apex + 1, 2) for stage in range(2 * apex + 1)]
    return _unitary_layer(stages, inputs, outputs)


def _unitary_layer(stages: list[np.ndarray], inputs: int, outputs: int) -> Circuit:
    """The narrower side takes the first ports, and leaves the others dark or unread."""
    wires = max(inputs, outputs)
    columns = mesh_columns(stages, wires, Part.U)
    return circuit_of(columns, wires, np.arange(inputs), np.arange(outputs))
