"""The phases that a made chip's devices add, beyond those that its guides were drawn to cancel."""

from collections.abc import Callable

import numpy as np

from hwflow.chip.cells.paths import unit_drifts_rad
from hwflow.chip.cells.tiles import make_tiles
from hwflow.chip.die.floorplan import Floorplan
from hwflow.design.circuit import Circuit
from hwflow.design.elements import Kind
from hwflow.devices import Conditions, PhaseErrors


def device_phases(plan: Floorplan) -> Callable[[Circuit, Conditions, PhaseErrors], np.ndarray]:
    """A function that gives a circuit's (elements, 2) leads, from each element's conditions."""
    tiles = make_tiles(plan.kit, [block.core.circuit for block in plan.blocks])

    def lead_rad(circuit: Circuit, conditions: Conditions, errors: PhaseErrors) -> np.ndarray:
        entering_rad, leaving_rad = np.zeros((2, len(circuit), 2))
        unit_rad = unit_drifts_rad(plan.kit.models, conditions, errors)
        for kind, tile in tiles.items():
            if (chosen := circuit.kind == kind).any():
                entering_rad[chosen], leaving_rad[chosen] = tile.paths.drift(unit_rad[chosen])
        is_delay = circuit.kind == Kind.DELAY
        own = Conditions(*conditions.stacked()[is_delay].T)
        entering_rad[is_delay, 0] += plan.kit.delay_drift_rad(
            circuit.phase_rad[is_delay], own, errors
        )

        # What light gains as it leaves an element lies ahead of the next one on its wire.
        leads_rad, carried_rad = np.zeros((len(circuit), 2)), np.zeros(circuit.wires)
        for element, members in circuit.by_column():
            for side in range(element.wires):
                wire = circuit.wire[members] + side
                leads_rad[members, side] = carried_rad[wire] + entering_rad[members, side]
                carried_rad[wire] = leaving_rad[members, side]
            if element.has_own_arm:
                displaced = members[circuit.wire[members] + 1 < circuit.wires]
                carried_rad[circuit.wire[displaced] + 1] += leaving_rad[displaced, 1]
        return leads_rad

    return lead_rad
