"""One layer of a twin as a matrix from fibre to fibre, and what that matrix is to be."""

from dataclasses import dataclass

import numpy as np

from hwflow.design.circuit import NO_PORT, Circuit
from hwflow.design.decomposition import realize
from hwflow.design.elements import Kind
from hwflow.lab.exported import ExportedChip
from hwflow.lab.twin import LayerModel, LayerTwin


class MadeMatrix:
    """From the drives of all a chip's heaters to one layer's (outputs, inputs) matrix.

    A port that the layer lacks has a row or a column of zeros.
    """

    def __init__(self, chip: ExportedChip, number: int, twin: LayerTwin) -> None:
        self.layer, self._twin = chip.layers[number], twin
        model, whole = LayerModel.of(self.layer, chip.response), chip.design.circuits[number]
        self._cold, self._moves = model.cold_optics(twin), model.moves(twin).astype(float)
        self._amplitude = np.sqrt(np.exp(twin.log_gain) / chip.pdk.variation.laser_power_mw)
        self._shape = len(whole.outputs), len(whole.inputs)
        self._ported = np.ix_(whole.outputs != NO_PORT, whole.inputs != NO_PORT)
        self._each_input = np.eye(len(self.layer.inputs))

    @classmethod
    def as_drawn(cls, chip: ExportedChip, number: int) -> "MadeMatrix":
        twin = LayerTwin.as_drawn(chip.layers[number])
        twin.log_gain[:] = np.log(chip.pdk.variation.laser_power_mw)
        return cls(chip, number, twin)

    def angles_rad(self, drive_rad: np.ndarray) -> np.ndarray:
        """The angle in each slot."""
        return self._cold.angle_rad[:, 0] + self._moves @ self._twin.warm(drive_rad)

    def on_every_port(self, ported: np.ndarray) -> np.ndarray:
        """The whole matrix, from its entries between the ports that are on the chip."""
        matrix = np.zeros(self._shape, complex)
        matrix[self._ported] = ported
        return matrix

    def __call__(self, drive_rad: np.ndarray) -> np.ndarray:
        """The matrix. The light is kept, for `gradient`."""
        angle_rad = np.repeat(self.angles_rad(drive_rad)[:, None], len(self._each_input), 1)
        self._drive_rad, self._optics = drive_rad, self._cold._replace(angle_rad=angle_rad)
        self._field = self.layer.sweep.forward(self._optics, self._each_input)
        return self.on_every_port(self._amplitude[:, None] * self.layer.sweep.leaving(self._field))

    def gradient(self, by_matrix: np.ndarray) -> np.ndarray:
        """That of the last call's drives, from ∂/∂Re + i·∂/∂Im of its matrix."""
        by_leaving = self._amplitude[:, None] * by_matrix[self._ported]
        by_angle = self.layer.sweep.backward(self._optics, self._field, by_leaving).angle_rad.sum(1)
        warming = 1 - self._twin.hot_resistance * self._drive_rad / np.pi
        return by_angle @ self._moves * warming


@dataclass(frozen=True, eq=False)
class Aim:
    """What one layer is to do."""

    matrix: np.ndarray
    """(outputs, inputs), with the gain that the electronics restore."""
    angle_rad: np.ndarray
    """In each slot, for a circuit with no errors. The search starts from these."""

    @classmethod
    def as_drawn(cls, chip: ExportedChip, number: int) -> "Aim":
        drawn, drive_rad = MadeMatrix.as_drawn(chip, number), chip.nominal_drive_rad
        return cls(chip.design.layers[number].gain * drawn(drive_rad), drawn.angles_rad(drive_rad))

    @classmethod
    def at_matrix(cls, chip: ExportedChip, matrix: np.ndarray) -> "Aim":
        """For a chip of one layer. Only a whole Clements grid has a decomposition to start from."""
        circuit, sweep = chip.layers[0].circuit, chip.layers[0].sweep
        decomposed = _decomposed(matrix, has_attenuators=circuit.count(Kind.ATTENUATOR) > 0)
        in_grid = circuit.kind != Kind.DELAY
        own, other = (
            (circuit.kind[in_grid], circuit.wire[in_grid]),
            (decomposed.kind, decomposed.wire),
        )
        if not np.array_equal(own, other):
            return cls(matrix, cls.as_drawn(chip, 0).angle_rad)
        return cls(matrix, sweep.of_phases[:, in_grid] @ decomposed.phase_rad)


def _decomposed(matrix: np.ndarray, has_attenuators: bool) -> Circuit:
    """As V†, Σ and U or, with no attenuators, as the one mesh of the nearest unitary."""
    u, singular, v_dagger = np.linalg.svd(matrix, full_matrices=False)
    if not has_attenuators:
        return realize(u @ v_dagger).circuit
    # Equal singular values would take one mesh.
    singular[-1] *= 0.999
    return realize(u * singular @ v_dagger).circuit
