"""The rectangular mesh of Clements et al. (Optica 3, 1460), and layers made of two of them."""

import numpy as np

from hwflow.design.circuit import Circuit, Heater, Part
from hwflow.design.elements import TYPES, Kind

Column = tuple[Kind, Part, np.ndarray]


def clements_mesh(ports: int) -> Circuit:
    """The rectangular mesh that can apply any N × N unitary, with every phase at zero.

    It has N(N − 1)/2 MZIs, each after its φ, and then N output phases, which makes N² heaters.

    Args:
        ports: N, the number of inputs and of outputs.

    Example:
        >>> from hwflow.design.clements import clements_mesh
        >>> int(clements_mesh(8).has_heater.sum())
        64
    """
    columns = mesh_columns(rectangle(ports), ports, Part.U)
    return circuit_of(columns, ports, np.arange(ports), np.arange(ports))


def svd_layer(inputs: int, outputs: int) -> Circuit:
    """V† on the first `inputs` wires, an attenuator a channel, then U on the first `outputs`."""
    columns = [
        *mesh_columns(rectangle(inputs), inputs, Part.V),
        (Kind.ATTENUATOR, Part.SIGMA, np.arange(min(inputs, outputs))),
        *mesh_columns(rectangle(outputs), outputs, Part.U),
    ]
    return circuit_of(columns, max(inputs, outputs), np.arange(inputs), np.arange(outputs))


def rectangle(ports: int) -> list[np.ndarray]:
    """The upper wire of each MZI, stage by stage."""
    return [np.arange(stage % 2, ports - 1, 2) for stage in range(ports)]


def mesh_columns(stages: list[np.ndarray], ports: int, part: Part) -> list[Column]:
    """For each stage a column of φ and one of MZIs, and then a phase on every output."""
    columns = [(kind, part, top) for top in stages if len(top) for kind in (Kind.PHASE, Kind.MZI)]
    return [*columns, (Kind.PHASE, part, np.arange(ports))]


def circuit_of(
    columns: list[Column], wires: int, inputs: np.ndarray, outputs: np.ndarray
) -> Circuit:
    """These columns, with ports on the wires given and every heater driven at zero."""
    kinds, parts, tops = zip(*columns, strict=True)
    sizes = [len(top) for top in tops]
    heaters = [Heater.DRIVEN if TYPES[kind].heater else Heater.ABSENT for kind in kinds]
    return Circuit(
        wires=wires,
        kind=np.repeat(np.array(kinds, np.uint8), sizes),
        wire=np.concatenate(tops).astype(np.int32),
        column=np.repeat(np.arange(len(columns), dtype=np.int32), sizes),
        phase_rad=np.zeros(sum(sizes)),
        heater=np.repeat(np.array(heaters, np.uint8), sizes),
        part=np.repeat(np.array(parts, np.uint8), sizes),
        inputs=inputs.astype(np.int32),
        outputs=outputs.astype(np.int32),
    )
