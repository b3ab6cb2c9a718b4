"""Judge a matrix but for the phase of each of its ports, which powers cannot show.

With one input lit at a time, a mesh reads the same whatever phase any input or output has. Of an
N × M matrix that leaves N + M − 1 phases unknown. All its other phases do show, since they decide
how its powers follow its heaters.
"""

import numpy as np

from hwflow.verify.chip.transfer import fidelity

_ROUNDS = 50


def best_port_phases(wanted: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The radians to add to `found`'s outputs and to its inputs, to bring it nearest `wanted`."""
    overlap = wanted.conj() * found
    inputs_rad = -np.angle(np.linalg.svd(overlap, full_matrices=False).Vh[0])
    for _ in range(_ROUNDS):
        outputs_rad = -np.angle(overlap @ np.exp(1j * inputs_rad))
        inputs_rad = -np.angle(np.exp(1j * outputs_rad) @ overlap)
    return _centred(outputs_rad), _centred(inputs_rad)


def _centred(phase_rad: np.ndarray) -> np.ndarray:
    """A phase that all the inputs or all the outputs share changes no fidelity."""
    return phase_rad - np.angle(np.exp(1j * phase_rad).sum())


def fidelity_but_for_ports(wanted: np.ndarray, found: np.ndarray) -> float:
    """|tr(A†B)|² / (‖A‖²‖B‖²) for two (outputs, inputs) matrices, at B's best port phases.

    Example:
        >>> mixer = np.array([[1, 1], [1, -1]])
        >>> round(fidelity_but_for_ports(mixer, mixer * [1, 1j]), 6)
        1.0
        >>> round(fidelity_but_for_ports(mixer, abs(mixer)), 6)
        0.5
    """
    wanted, found = (matrix / (np.linalg.norm(matrix) or 1) for matrix in (wanted, found))
    outputs_rad, inputs_rad = best_port_phases(wanted, found)
    return fidelity(wanted, found * np.exp(1j * (outputs_rad[:, None] + inputs_rad)))
