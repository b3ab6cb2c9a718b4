"""The sweep of a circuit whose phases differ from sample to sample, and its gradients.

A field is (rows, 2, samples): the real parts of one row's samples, then their imaginary parts.
Every step is a short loop over samples, which the compiler turns into SIMD. The backward pass
undoes the steps one by one, so no activations are stored.
"""

from typing import Any

import numpy as np

from hwflow.design.compiling import compiled
from hwflow.nn.lanes import inner
from hwflow.nn.mesh.cpu_phasors import cosine_and_sine

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
_ONE = np.float32(1)


@inner
def _fill_phasor(phasor: np.ndarray, angles: np.ndarray, slot: int) -> None:
    for n in range(angles.shape[1]):
        phasor[0, n], phasor[1, n] = cosine_and_sine(angles[slot, n])


@inner
def _turn(field: np.ndarray, row: int, phasor: np.ndarray, size: float, sense: float) -> None:
    """Multiply a row by `size` and the phasor or, with a `sense` of −1, its conjugate."""
    for n in range(field.shape[2]):
        cosine, sine = size * phasor[0, n], size * sense * phasor[1, n]
        real, imaginary = field[row, 0, n], field[row, 1, n]
        field[row, 0, n] = cosine * real - sine * imaginary
        field[row, 1, n] = cosine * imaginary + sine * real


@inner
def _couple(field: np.ndarray, upper: int, lower: int, through: float, across: float) -> None:
    """[[t, ir], [ir, t]] turns each row's real part into the other's imaginary part."""
    for first, second in (upper, lower), (lower, upper):
        for n in range(field.shape[2]):
            real, imaginary = field[first, 0, n], field[second, 1, n]
            field[first, 0, n] = through * real - across * imaginary
            field[second, 1, n] = through * imaginary + across * real


@compiled(**_OPTIONS)
def sweep_forward(
    field: np.ndarray,
    block_rows: np.ndarray,
    lead_slots: np.ndarray,
    angles: np.ndarray,
    amplitude: np.ndarray,
    coupling_rad: np.ndarray,
    last_slot: np.ndarray,
) -> None:
    """Pass `field` through each block in place: its two leads, a coupler, θ, and a coupler."""
    phasor = np.empty((2, field.shape[2]), np.float32)
    through, across = np.cos(coupling_rad), np.sin(coupling_rad)
    for block in range(len(block_rows)):
        upper, lower = block_rows[block, 0], block_rows[block, 1]
        for side in range(2):
            slot = lead_slots[block, side]
            _fill_phasor(phasor, angles, slot)
            _turn(field, block_rows[block, side], phasor, amplitude[slot], _ONE)
        _couple(field, upper, lower, through[block, 0], across[block, 0])
        _fill_phasor(phasor, angles, block)
        _turn(field, upper, phasor, amplitude[block], _ONE)
        _couple(field, upper, lower, through[block, 1], across[block, 1])
    for row in range(len(last_slot)):
        _fill_phasor(phasor, angles, last_slot[row])
        _turn(field, row, phasor, amplitude[last_slot[row]], _ONE)


@inner
def _undo_guide(
    field: np.ndarray,
    adjoint: np.ndarray,
    row: int,
    slot: int,
    angles: np.ndarray,
    size: float,
    phasor: np.ndarray,
    by_angle: np.ndarray,
    by_log_amplitude: np.ndarray,
) -> None:
    for n in range(field.shape[2]):
        real, imaginary = field[row, 0, n], field[row, 1, n]
        by_real, by_imaginary = adjoint[row, 0, n], adjoint[row, 1, n]
        by_angle[slot, n] = by_imaginary * real - by_real * imaginary
        by_log_amplitude[slot, n] = by_real * real + by_imaginary * imaginary
    _fill_phasor(phasor, angles, slot)
    _turn(field, row, phasor, _ONE / size, -_ONE)
    _turn(adjoint, row, phasor, size, -_ONE)


@inner
def _undo_coupler(
    field: np.ndarray,
    adjoint: np.ndarray,
    upper: int,
    lower: int,
    coupling_rad: float,
    by_coupling: np.ndarray,
) -> None:
    for n in range(field.shape[2]):
        by_coupling[n] = (
            adjoint[upper, 1, n] * field[lower, 0, n]
            - adjoint[upper, 0, n] * field[lower, 1, n]
            + adjoint[lower, 1, n] * field[upper, 0, n]
            - adjoint[lower, 0, n] * field[upper, 1, n]
        )
    through, across = np.cos(coupling_rad), np.sin(coupling_rad)
    _couple(field, upper, lower, through, -across)
    _couple(adjoint, upper, lower, through, -across)


@compiled(**_OPTIONS)
def sweep_backward(
    field: np.ndarray,
    adjoint: np.ndarray,
    block_rows: np.ndarray,
    lead_slots: np.ndarray,
    angles: np.ndarray,
    amplitude: np.ndarray,
    coupling_rad: np.ndarray,
    last_slot: np.ndarray,
    by_angle: np.ndarray,
    by_log_amplitude: np.ndarray,
    by_coupling: np.ndarray,
) -> None:
    """Take `field` and its gradient back to the inputs, filling in each sample's own gradients."""
    phasor = np.empty((2, field.shape[2]), np.float32)
    found = phasor, by_angle, by_log_amplitude
    for row in range(len(last_slot)):
        slot = last_slot[row]
        _undo_guide(field, adjoint, row, slot, angles, amplitude[slot], *found)
    for block in range(len(block_rows) - 1, -1, -1):
        upper, lower = block_rows[block, 0], block_rows[block, 1]
        _undo_coupler(field, adjoint, upper, lower, coupling_rad[block, 1], by_coupling[block, 1])
        _undo_guide(field, adjoint, upper, block, angles, amplitude[block], *found)
        _undo_coupler(field, adjoint, upper, lower, coupling_rad[block, 0], by_coupling[block, 0])
        for side in range(2):
            row, slot = block_rows[block, side], lead_slots[block, side]
            _undo_guide(field, adjoint, row, slot, angles, amplitude[slot], *found)
