"""Cancel known phase errors with a made circuit's heaters alone.

A heater between two couplers cancels the error of its own arms. On the guides between MZIs, a phase
that both inputs of an MZI share passes through it and changes nothing. So each MZI may lag by a
phase of its own, chosen so that the guides with no heater need no correction. The heaters then make
up the rest. That is exact where every loop of guides has a heater. Round a loop with none, the
error that is left, less whole turns, is spread over its guides by least squares.
"""

from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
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
        unheated = np.setdiff1d(guides, self._slots)
        tree = _spanning_tree(unheated, program)
        self._fits = [self._lag_fit(each) for each in (tree, unheated)]
        self.open_loops = len(unheated) - len(tree)
        """The loops of guides that no heater closes."""

    def added_rad(self, error_rad: np.ndarray) -> np.ndarray:
        """(heaters,) from −π to π, for (slots,) errors."""
        left_rad = error_rad
        for lag_fit in self._fits:
            left_rad = _wrapped(left_rad)
            left_rad = left_rad + self._from_lags @ lag_fit(left_rad)
        added_rad = np.zeros(self._count)
        added_rad[self._heaters] = _wrapped(-(left_rad * self._matters)[self._slots])
        return added_rad

    def _lag_fit(self, guides: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From (slots,) errors to the lags that leave the least of them on these guides."""
        fixing = self._from_lags[guides].T
        if not (blocks := fixing.shape[0]):
            return lambda error_rad: np.zeros(0)
        solve = splu((fixing @ fixing.T + _TIE_BREAK * identity(blocks)).tocsc()).solve
        return lambda error_rad: solve(-fixing @ error_rad[guides])


def _spanning_tree(guides: np.ndarray, program: Program) -> np.ndarray:
    """As many of the guides as make no loop. All the ports count as one more block."""
    ports = blocks = len(program.blocks)
    entered = {int(slot): at // 2 for at, slot in enumerate(program.block_lead_slots.ravel())}
    joined = DisjointSet(range(blocks + 1))
    is_new = [
        joined.merge(slot % blocks if slot < 3 * blocks else ports, entered.get(slot, ports))
        for slot in guides.tolist()
    ]
    return guides[np.array(is_new, bool)]


def _wrapped(phase_rad: np.ndarray) -> np.ndarray:
    return np.angle(np.exp(1j * phase_rad.astype(float)))
