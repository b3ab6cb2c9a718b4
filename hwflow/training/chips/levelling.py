"""Cancel known phase errors with a made circuit's heaters alone.

A heater between two couplers cancels the error of its own arms. On the guides between MZIs, a phase
that both inputs of an MZI share passes through it and changes nothing. So each MZI may lag by a
phase of its own, chosen so that the guides with no heater need no correction. The heaters then make
up the rest. That is exact where every loop of guides has a heater, and least squares elsewhere.
"""

import numpy as np
from scipy.sparse import csr_array, identity
from scipy.sparse.linalg import splu

from hwflow.design.circuit import NO_PORT
from hwflow.nn.mesh.program import Program

_TIE_BREAK = 1e-8
"""A lag that no unheated guide fixes is zero."""


class Leveller:
    """From the error in each slot of a program to what each heater of its circuit must add."""

    def __init__(self, program: Program, is_usable: np.ndarray, keeps_output_phases: bool) -> None:
        """`is_usable` has a value for each of the circuit's heaters."""
        blocks, own_slots = len(program.blocks), program.own_slot[program.circuit.has_heater]
        # Of two heaters on one stretch of guide, the first does the work.
        self._slots, first = np.unique(own_slots[is_usable], return_index=True)
        self._heaters, self._count = np.flatnonzero(is_usable)[first], len(own_slots)

        from_inputs = 3 * blocks + program.input_rows[program.input_rows != NO_PORT]
        to_outputs = program.last_slot[program.output_rows[program.output_rows != NO_PORT]]
        after_blocks, into_blocks = np.arange(blocks, 3 * blocks), program.block_lead_slots.ravel()
        ends = np.append(into_blocks, to_outputs) if keeps_output_phases else into_blocks
        guides = np.intersect1d(np.append(after_blocks, from_inputs), ends)
        self._matters = np.isin(np.arange(program.slots), np.append(np.arange(blocks), guides))

        # A guide gains the lag of the block that it leaves, less that of the one that it enters.
        signs = np.repeat([1.0, -1.0], 2 * blocks)
        whose = np.append(np.tile(np.arange(blocks), 2), np.repeat(np.arange(blocks), 2))
        places = np.append(after_blocks, into_blocks), whose
        self._from_lags = csr_array((signs, places), (program.slots, blocks))
        self._unheated = np.setdiff1d(guides, self._slots)
        self._fixing = self._from_lags[self._unheated].T
        normal = self._fixing @ self._fixing.T + _TIE_BREAK * identity(blocks)
        self._solve = splu(normal.tocsc()).solve if blocks else np.asarray

    def added_rad(self, error_rad: np.ndarray) -> np.ndarray:
        """(heaters,) from −π to π, for (slots,) errors."""
        error_rad = _wrapped(error_rad)
        lag_rad = self._solve(-self._fixing @ error_rad[self._unheated])
        left_rad = (error_rad + self._from_lags @ lag_rad) * self._matters
        added_rad = np.zeros(self._count)
        added_rad[self._heaters] = _wrapped(-left_rad[self._slots])
        return added_rad


def _wrapped(phase_rad: np.ndarray) -> np.ndarray:
    return np.angle(np.exp(1j * phase_rad.astype(float)))
