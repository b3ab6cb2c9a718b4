"""Bring up a chip with no encoder: drive each layer towards a matrix.

The heaters first cancel the twin's phase errors. A search then makes up for what they can of its
couplers and losses. A matrix is matched but for its ports' phases: see `port_phases.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import minimize

from hwflow.design.circuit import TWO_PI
from hwflow.lab.calibration import Calibration
from hwflow.lab.exported import MOST_DRIVE_RAD, ExportedChip
from hwflow.lab.made_matrix import Aim, MadeMatrix
from hwflow.lab.port_phases import best_port_phases
from hwflow.lab.twin import Twin
from hwflow.training.chips.levelling import Leveller

_LEVELLING_ROUNDS = 8
_SEARCHES, _STEPS = 8, 150
_NEAR_ENOUGH = 1e-3
_COST_OF_A_RADIAN = 1e-4
"""In infidelity, for the mean drive."""
_COST_OF_PORT_PHASES = 3e-3
"""Where heaters can, they keep each port's phase as the twin has it. What is unknown of that phase
is then the same for every matrix, and a lab trims it once."""
_COST_OF_EXCESS = 100

Cost = Callable[[np.ndarray], tuple[float, np.ndarray]]


def match_matrices(
    chip: ExportedChip, twin: Twin, aims: Sequence[Aim], most_power_mw: float = np.inf
) -> Calibration:
    """The drives whose matrices in the twin are most like those aimed at. It takes no readings."""
    layers = [MadeMatrix(chip, number, errors) for number, errors in enumerate(twin.layers)]
    most_rad, highest_rad = most_power_mw / chip.mw_per_rad, MOST_DRIVE_RAD * ~twin.is_dead
    drive_rad = _levelled(chip, layers, aims, twin.is_dead)
    ports_rad = [
        phases_rad
        for made, aim in zip(layers, aims, strict=True)
        for phases_rad in best_port_phases(aim.matrix, made(drive_rad))
    ]
    cost = partial(_cost, layers=layers, aims=aims, most_rad=most_rad)
    drive_rad = _cheapest(cost, np.concatenate([drive_rad, *ports_rad]), highest_rad)
    drive_rad *= min(1, most_rad / max(drive_rad.sum(), 1e-30))
    gains = [
        float(np.linalg.norm(aim.matrix) / np.linalg.norm(made(drive_rad)))
        for made, aim in zip(layers, aims, strict=True)
    ]
    return Calibration(drive_rad, replace(chip.electronics, gains=tuple(gains)))


def _levelled(
    chip: ExportedChip, layers: list[MadeMatrix], aims: Sequence[Aim], is_dead: np.ndarray
) -> np.ndarray:
    """Cancel the phase errors again and again, as each new drive brings other heat."""
    keeps_outputs, drive_rad = chip.design.keeps_output_phases, chip.nominal_drive_rad * ~is_dead
    levellers = [
        Leveller(layer.sweep.program, ~is_dead[layer.heaters], keeps_outputs)
        for layer in chip.layers
    ]
    for done in range(_LEVELLING_ROUNDS):
        drive_rad = drive_rad + np.concatenate(
            [
                leveller.added_rad(made.angles_rad(drive_rad) - aim.angle_rad)
                for leveller, made, aim in zip(levellers, layers, aims, strict=True)
            ]
        )
        # A whole turn changes the heat at a jump, so the turns settle first, and then the rest.
        if done < _LEVELLING_ROUNDS - 2:
            drive_rad %= TWO_PI
    return drive_rad.clip(0, MOST_DRIVE_RAD)


def _cost(
    flat: np.ndarray, layers: list[MadeMatrix], aims: Sequence[Aim], most_rad: float
) -> tuple[float, np.ndarray]:
    """With its gradient, of the drives and then a phase for each layer's outputs and inputs."""
    sizes = [size for aim in aims for size in aim.matrix.shape]
    heaters = len(flat) - sum(sizes)
    drive_rad, *ports_rad = np.split(flat, np.cumsum([heaters, *sizes[:-1]]))
    excess = max(drive_rad.sum() / most_rad - 1, 0)
    total = _COST_OF_A_RADIAN * drive_rad.sum() / heaters + _COST_OF_EXCESS * excess**2
    total += _COST_OF_PORT_PHASES * np.mean(1 - np.cos(flat[heaters:]))
    by_drive = np.full(
        heaters, _COST_OF_A_RADIAN / heaters + 2 * _COST_OF_EXCESS * excess / most_rad
    )
    by_ports = []
    for made, aim, outputs_rad, inputs_rad in zip(
        layers, aims, ports_rad[::2], ports_rad[1::2], strict=True
    ):
        turn = np.exp(1j * (outputs_rad[:, None] + inputs_rad))
        found = made(drive_rad) * turn
        infidelity, by_found = _infidelity(aim.matrix, found)
        total += infidelity
        by_drive += made.gradient(by_found * turn.conj())
        by_turn = (by_found * found.conj()).imag
        by_ports += [by_turn.sum(1), by_turn.sum(0)]
    by_tie = _COST_OF_PORT_PHASES * np.sin(flat[heaters:]) / sum(sizes)
    return float(total), np.append(by_drive, np.concatenate(by_ports) + by_tie)


def _infidelity(wanted: np.ndarray, found: np.ndarray) -> tuple[float, np.ndarray]:
    """1 − |tr(A†B)|² / (‖A‖²‖B‖²), and its ∂/∂Re + i·∂/∂Im for each entry of B."""
    wanted = wanted / np.linalg.norm(wanted)
    overlap, power = np.vdot(wanted, found), np.vdot(found, found).real
    fidelity = abs(overlap) ** 2 / power
    return 1 - fidelity, 2 * (fidelity * found - overlap * wanted) / power


def _cheapest(cost: Cost, flat: np.ndarray, highest_rad: np.ndarray) -> np.ndarray:
    """The drives at the least cost. One held at an end of its range is tried from the other end."""
    rng, count = np.random.default_rng(0), len(highest_rad)
    bounds = [(0, most) for most in highest_rad] + [(None, None)] * (len(flat) - count)
    solve = partial(minimize, cost, jac=True, bounds=bounds, options={"maxiter": _STEPS})
    best = solve(flat)
    for done in range(_SEARCHES):
        is_at_end = (best.x[:count] <= 0) ^ (best.x[:count] >= highest_rad)
        is_held = is_at_end & (np.abs(best.jac[:count]) > _NEAR_ENOUGH)
        if best.fun < _NEAR_ENOUGH or not is_held.any():
            break
        moved = np.flatnonzero(is_held & (rng.random(count) < (0.5 if done else 1)))
        if len(moved):
            flat = best.x.copy()
            flat[moved] = TWO_PI - flat[moved]
            best = min(best, solve(flat), key=lambda found: found.fun)
    return best.x[:count]
