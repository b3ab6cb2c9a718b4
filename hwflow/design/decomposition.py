"""The phases that make a mesh apply a given matrix (Clements et al., Optica 3, 1460)."""

import cmath
import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hwflow.config.mesh import MAX_PORTS
from hwflow.design.circuit import TWO_PI, Circuit, Heater
from hwflow.design.clements import clements_mesh, svd_layer
from hwflow.design.compiling import compiled
from hwflow.design.network import MeshLayer
from hwflow.errors import InputError

UNITARY_TOLERANCE = 1e-5
"""Loose enough for a unitary that was stored in single precision."""
_ZERO = 1e-14
_ZERO_RAD = 1e-12


def decompose(unitary: ArrayLike) -> Circuit:
    """Find the phases with which a Clements mesh applies a unitary matrix.

    A phase that the matrix leaves free is zero, and a phase of zero has no heater.

    Args:
        unitary: A square matrix U, as [output, input], with U†U within 1e-5 of the identity.

    Returns:
        The mesh. Its `phase_rad` holds the phases, and its `matrix()` is `unitary`.

    Example:
        >>> import numpy as np
        >>> from hwflow.design import decompose
        >>> fourier = np.fft.fft(np.eye(4), norm="ortho")
        >>> np.allclose(decompose(fourier).matrix(), fourier)
        True
    """
    matrix = _checked(unitary)
    rows, columns = matrix.shape
    if rows != columns:
        raise InputError(f"A unitary is square, and this matrix is {rows} × {columns}.")
    error = np.abs(matrix.conj().T @ matrix - np.eye(rows)).max()
    if not error <= UNITARY_TOLERANCE:
        raise InputError(
            f"The matrix is not unitary: U†U is {error:.2g} away from the identity. "
            "`hwflow import` and hwflow.design.decomposition.realize take any matrix."
        )
    return _driven(clements_mesh(rows), _mesh_phases(matrix))


def realize(matrix: ArrayLike) -> MeshLayer:
    """A layer for which gain × circuit.matrix() is `matrix`.

    A multiple of a unitary takes one mesh, and so does one that was rounded: the mesh is then the
    nearest unitary, within UNITARY_TOLERANCE. Any other matrix takes V†, Σ and U.
    """
    target = _checked(matrix)
    (outputs, inputs), (u, singular, v_dagger) = target.shape, np.linalg.svd(target)
    gain = float(singular[0]) or 1.0
    if outputs == inputs and singular[-1] / gain > 1 - _ZERO_RAD:
        return MeshLayer(decompose(target / gain), gain, topology="clements")
    if outputs == inputs and singular[-1] / gain > 1 - UNITARY_TOLERANCE:
        return MeshLayer(decompose(u @ v_dagger), float(singular.mean()), topology="clements")

    shares = np.where(singular / gain > 1 - _ZERO, 1, singular / gain)
    sigma_rad, first = 2 * np.arccos(shares), _mesh_phases(v_dagger)
    # U undoes each attenuator's own phase, and takes over the phases on V†'s outputs.
    channels, leaving = len(shares), first[-inputs:]
    u[:, :channels] *= np.exp(1j * (leaving[:channels] - sigma_rad / 2)) / 1j
    leaving[:] = 0
    phase_rad = np.concatenate([first, sigma_rad, _mesh_phases(u)])
    return MeshLayer(_driven(svd_layer(inputs, outputs), phase_rad), gain)


def _checked(values: ArrayLike) -> np.ndarray:
    matrix = np.asarray(values)
    if matrix.dtype.kind not in "buifc" or matrix.ndim != 2 or not matrix.size:
        raise InputError(
            f"A matrix is numbers in rows and columns, not {matrix.dtype} shaped {matrix.shape}."
        )
    if max(matrix.shape) > MAX_PORTS:
        raise InputError(f"The matrix is shaped {matrix.shape}; the limit is {MAX_PORTS} a side.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0] + 1
        raise InputError(f"The matrix holds a NaN or an infinity in row {row}, column {column}.")
    return matrix.astype(complex)


def _driven(circuit: Circuit, phase_rad: np.ndarray) -> Circuit:
    heater = np.where(phase_rad == 0, Heater.ABSENT, Heater.DRIVEN).astype(np.uint8)
    return replace(circuit, phase_rad=phase_rad, heater=heater)


def _mesh_phases(unitary: np.ndarray) -> np.ndarray:
    """The phases of `clements_mesh`, in its order."""
    ports = len(unitary)
    # An odd row length keeps the entries of a column from sharing a few cache sets.
    work = np.empty((ports, ports | 1), complex)[:, :ports]
    work[:] = unitary
    return _read_phases(*_null_out(work))


@compiled()
def _null_out(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reduce a unitary to a diagonal, and return the rotation at each (stage, wire) and that.

    Rotations of columns make up the mesh's first triangle, and rotations of rows its second.
    A rotation (a, b) stands for [[a, −b*], [b, a*]].
    """
    ports = len(matrix)
    rotations = np.zeros((ports, ports // 2, 2), np.complex128)
    for sweep in range(ports - 1):
        for step in range(sweep + 1):
            if sweep % 2 == 0:
                stage, wire, row = step, sweep - step, ports - 1 - step
                a, b = _unit_pair(matrix[row, wire + 1].conjugate(), matrix[row, wire])
                _rotate(matrix[: row + 1, wire], matrix[: row + 1, wire + 1], a, -b.conjugate())
            else:
                stage, wire = ports - 1 - step, ports - 2 - sweep + step
                a, b = _unit_pair(matrix[wire, step], matrix[wire + 1, step])
                _rotate(matrix[wire, step:], matrix[wire + 1, step:], a, b)
            rotations[stage, wire // 2, 0], rotations[stage, wire // 2, 1] = a, b
    return rotations, np.array([matrix[port, port] for port in range(ports)])


@compiled()
def _unit_pair(a: complex, b: complex) -> tuple[complex, complex]:
    """(a, b) at unit length. With nothing to null, the MZI is left unheated, so it crosses."""
    if abs(a) < _ZERO:
        return 0j, b / abs(b) if abs(b) >= _ZERO else 1 + 0j
    if abs(b) < _ZERO:
        return a / abs(a), 0j
    length = math.hypot(abs(a), abs(b))
    return a / length, b / length


@compiled(fastmath={"contract"})
def _rotate(upper: np.ndarray, lower: np.ndarray, a: complex, b: complex) -> None:
    for index in range(len(upper)):
        x, y = upper[index], lower[index]
        upper[index], lower[index] = a.conjugate() * x + b.conjugate() * y, a * y - b * x


@compiled()
def _read_phases(rotations: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Write each rotation as φ, an MZI, and two phases that are carried on to the outputs."""
    ports = len(diagonal)
    phase_rad, carried = np.empty(ports * ports), np.ones(ports, np.complex128)
    # The diagonal lies between the triangles. It joins each wire as that leaves the first one.
    pending, start = diagonal.copy(), 0
    for stage in range(ports):
        count = (ports - stage % 2) // 2
        for place in range(count):
            wire = 2 * place + stage % 2
            if stage + wire >= ports - 1:
                for side in (wire, wire + 1):
                    carried[side], pending[side] = carried[side] * pending[side], 1
            a, b = rotations[stage, place]
            phi, theta, carried[wire], carried[wire + 1] = _factor(
                a, b, carried[wire], carried[wire + 1]
            )
            phase_rad[start + place], phase_rad[start + count + place] = phi, theta
        start += 2 * count
    for port in range(ports):
        phase_rad[start + port] = _drive_rad(carried[port] * pending[port])
    return phase_rad


@compiled()
def _factor(
    a: complex, b: complex, upper: complex, lower: complex
) -> tuple[float, float, complex, complex]:
    """Solve rotation·diag(upper, lower) = diag(upper′, lower′)·MZI(θ)·diag(e^{iφ}, 1).

    The MZI is i·e^{iθ/2}·[[sin θ/2, cos θ/2], [cos θ/2, −sin θ/2]]. In the bar and cross states
    one of a and b is zero, and its angle is chosen to make φ zero.
    """
    bar, cross = abs(a), abs(b)
    a_turn = a / bar if bar else -lower / (upper * b)
    b_turn = b / cross if cross else -lower / (upper * a)
    shared = -lower / abs(lower) / (1j * complex(cross, bar))
    phi = _drive_rad(-a_turn * b_turn * upper / lower)
    return phi, 2 * math.atan2(bar, cross), shared * b_turn.conjugate(), shared * a_turn.conjugate()


@compiled()
def _drive_rad(phasor: complex) -> float:
    """An angle in [0, 2π). Rounding just below zero must not cost a whole 2π of heating."""
    angle = cmath.phase(phasor)
    return 0.0 if abs(angle) < _ZERO_RAD else angle % TWO_PI
