"""The butterfly mesh: the wiring of a fast Fourier transform, with an MZI at each junction.

On 2^k lines it has k stages. Stage s joins each two lines whose numbers differ in bit s alone, so
every input has exactly one path to every output. Crossings bring those lines side by side.
"""

import numpy as np

from hwflow.design.circuit import Circuit, Part
from hwflow.design.clements import Column, circuit_of
from hwflow.design.elements import Kind


def butterfly_layer(inputs: int, outputs: int) -> Circuit:
    """The part of the smallest butterfly with enough ports that joins these inputs and outputs.

    With 2^k of each it is a unitary of k·2^(k−1) MZIs, each after its φ, then the output phases.
    With every phase at zero, input n leaves by output n.

    Example:
        >>> butterfly_layer(8, 8).count(Kind.MZI)
        12
    """
    stages, read = _junctions(inputs, outputs), _output_lines(inputs, outputs)
    joined = [upper | side << bit for bit, upper in enumerate(stages) for side in (0, 1)]
    # The line on each wire. The inputs are the first lines, and so enter by the first wires.
    order = np.unique(np.concatenate([np.arange(inputs), *joined]))
    columns: list[Column] = []
    for bit, upper in enumerate(stages):
        order, crossings = _sorted_by_crossings(order, _place_at_stage(order, bit))
        wires = np.flatnonzero(np.isin(order, upper))
        columns += [*crossings, (Kind.PHASE, Part.U, wires), (Kind.MZI, Part.U, wires)]
    wire_of = {line: wire for wire, line in enumerate(order.tolist())}
    leaving = np.array([wire_of[line] for line in read.tolist()])
    columns.append((Kind.PHASE, Part.U, np.sort(leaving)))
    return circuit_of(columns, len(order), np.arange(inputs), leaving)


def butterfly_shifters(inputs: int, outputs: int) -> int:
    """How many phase shifters `butterfly_layer` has: two for each MZI, and one for each output."""
    return 2 * sum(map(len, _junctions(inputs, outputs))) + outputs


def _stage_count(inputs: int, outputs: int) -> int:
    return (max(inputs, outputs) - 1).bit_length()


def _output_lines(inputs: int, outputs: int) -> np.ndarray:
    """An unheated MZI crosses, so a cold mesh flips every bit of a line's number."""
    return 2 ** _stage_count(inputs, outputs) - 1 - np.arange(outputs)


def _junctions(inputs: int, outputs: int) -> list[np.ndarray]:
    """For each stage, the upper line of each MZI that lies on a path from an input to an output.

    At stage s such a path has its output's bits below s, and its input's bits above s.
    """
    stages = []
    for bit in range(_stage_count(inputs, outputs)):
        below = np.unique(_output_lines(inputs, outputs) % 2**bit)
        above = np.unique(np.arange(inputs) >> bit + 1) << bit + 1
        stages.append((above[:, None] + below).ravel())
    return stages


def _place_at_stage(lines: np.ndarray, bit: int) -> np.ndarray:
    """A perfect shuffle of each block: `bit` becomes the lowest, so partners are neighbours."""
    above, own, below = lines >> bit + 1, lines >> bit & 1, lines % 2**bit
    return (above << bit + 1) + (below << 1) + own


def _sorted_by_crossings(order: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, list[Column]]:
    """Sort the lines by `places`, swapping neighbours on even wires and odd ones in turn."""
    order, places, parity = order.copy(), places.copy(), 0
    columns: list[Column] = []
    while len(unsorted := np.flatnonzero(np.diff(places) < 0)):
        if len(upper := unsorted[unsorted % 2 == parity]):
            columns.append((Kind.CROSSING, Part.U, upper))
            for values in (order, places):
                values[upper], values[upper + 1] = values[upper + 1], values[upper]
        parity = 1 - parity
    return order, columns
