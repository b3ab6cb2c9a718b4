"""How well a chip with no encoder applies its matrices, once it is brought up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hwflow.lab.job import BroughtUp
from hwflow.lab.made_matrix import Aim, MadeMatrix
from hwflow.lab.port_phases import fidelity_but_for_ports
from hwflow.lab.readings import Bench, Plan, take_readings
from hwflow.lab.simulated import SimulatedBench


class MatrixScores(NamedTuple):
    """Those of the worst layer."""

    fidelity: float
    """Of the complex matrix, but for its ports' phases."""
    amplitude_fidelity: float
    """Of the sizes of its entries alone, which is all that the detectors show directly."""


def matrix_scores(
    found: BroughtUp, aims: Sequence[Aim], bench: Bench, simulated: SimulatedBench | None = None
) -> MatrixScores:
    """From one reading for each input.

    A `simulated` chip is judged by its true fields. A real one shows none, so its matrix is taken
    to have the sizes that are read and the phases that its twin gives.
    """
    chip, drive_rad = found.chip, found.calibration.drive_rad
    volts, inputs = chip.volts(drive_rad), len(chip.input_names)
    plan = Plan(np.tile(volts, (inputs, 1)), np.arange(inputs))
    moduli = np.sqrt(take_readings(bench, plan).powers_mw.clip(0)).T
    truth = simulated.true_matrix(volts) if simulated else None
    scores = []
    for number, (layer, aim) in enumerate(zip(chip.layers, aims, strict=True)):
        made, own = (
            MadeMatrix(chip, number, found.twin.layers[number]),
            np.ix_(layer.outputs, layer.inputs),
        )
        sizes = made.on_every_port(moduli[own])
        if truth is None:
            matrix = sizes * np.exp(1j * np.angle(made(drive_rad)))
        else:
            matrix = made.on_every_port(truth[own])
        scores.append(
            [
                fidelity_but_for_ports(aim.matrix, matrix),
                fidelity_but_for_ports(abs(aim.matrix), sizes),
            ]
        )
    return MatrixScores(*np.min(scores, axis=0).tolist())
