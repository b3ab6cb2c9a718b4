"""The matrix that an imported design stands for."""

import numpy as np

from hwflow.design.network import Design


def imported_matrix(design: Design) -> np.ndarray | None:
    """The (outputs, inputs) matrix of a design as `import` left it, or None if it is no matrix."""
    if len(design.layers) != 1 or design.free_space or not design.keeps_output_phases:
        return None
    (layer,) = design.layers
    return layer.gain * layer.circuit.matrix()
