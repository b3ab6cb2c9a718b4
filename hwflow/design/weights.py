"""How much of a design is electronic."""

import numpy as np

from hwflow.design.circuit import NO_PORT
from hwflow.design.network import Design, MeshLayer


def electronic_weights(design: Design) -> int:
    """The trained numbers that the electronics apply to each sample.

    They are a camera's linear layer or its gains and offsets, each mesh layer's gain, its
    detectors' gains and offsets, and a phase encoder's slopes and biases. Those of pruned ports
    do not count, nor do fixed transforms such as an FFT or the scaling of a table.

    Example:
        >>> electronic_weights(Run("runs/od2nn-mnist").design())  # 10 × 100² + 10
        100010
    """
    if design.keeps_output_phases:
        return 0
    count = sum(_weights_of(layer, layer is design.layers[-1]) for layer in design.layers)
    if (stack := design.free_space) is None:
        return count
    if design.layers:
        return count + 2 * _ported(design.layers[0].circuit.inputs)
    return stack.weight.size + stack.bias.size


def _weights_of(layer: MeshLayer, is_last: bool) -> int:
    inputs, outputs = layer.circuit.inputs, layer.circuit.outputs
    has_slopes = layer.encoder is not None and layer.encoder.kind == "phase"
    count = 1 + 2 * _ported(inputs) * has_slopes
    if layer.detectors:
        # A class with no port still has its offset for a score.
        count += _ported(outputs) + (len(outputs) if is_last else _ported(outputs))
    return count


def _ported(ends: np.ndarray) -> int:
    return int(np.sum(ends != NO_PORT))
