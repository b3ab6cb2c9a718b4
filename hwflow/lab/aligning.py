"""Set a made chip's φ heaters and input phases so that its light meets as it was drawn to.

Each MZI is given the phase error that its light has gathered along a spanning tree of the guides.
A heater on any other guide then brings that guide's light to the same error. So where every loop
has a heater, the drawn function is restored outright, and training need not search for it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from hwflow.design.circuit import Part
from hwflow.lab.exported import ExportedLayer


class _Guide(NamedTuple):
    slot: int
    start: int
    end: int
    """With `start`, the blocks that it joins."""


@dataclass(frozen=True, eq=False)
class Loops:
    """How the phase errors in a layer's slots add up round its loops.

    Example:
        >>> loops = Loops.of(chip.layers[0])
        >>> to_add_rad = loops.corrections @ error_by_slot_rad
    """

    corrections: np.ndarray
    """(the layer's heaters, slots). The encoder is taken to cancel the errors of its own guides, so
    an input's heater has only those of the mesh here. A θ heater has none."""
    heated: int
    """The loops that a φ heater closes."""
    unheated: int

    @classmethod
    def of(cls, layer: ExportedLayer) -> "Loops":
        program, circuit = layer.sweep.program, layer.circuit
        blocks = len(program.blocks)
        in_mesh = circuit.part[program.blocks] != Part.ENCODER
        heater_on = {int(slot): heater for heater, slot in enumerate(layer.own_slots)}
        is_input = circuit.part[circuit.has_heater] == Part.ENCODER
        inputs, guides = [], []
        for end in np.flatnonzero(in_mesh).tolist():
            for slot in program.block_lead_slots[end].tolist():
                if slot in heater_on and is_input[heater_on[slot]]:
                    inputs.append((heater_on[slot], end))
                elif slot < 3 * blocks:
                    guides.append(_Guide(slot, slot % blocks, end))

        joined, others = DisjointSet(range(blocks)), []
        gathered = np.zeros((blocks, program.slots))
        """The slots whose errors add up to each block's."""
        for guide in sorted(guides, key=lambda guide: guide.slot in heater_on):
            lag = gathered[guide.start] - gathered[guide.end]
            lag[guide.slot] += 1
            if joined.connected(guide.start, guide.end):
                others.append((guide.slot, lag))
            else:
                gathered[list(joined.subset(guide.end))] += lag
                joined.merge(guide.start, guide.end)

        corrections = np.zeros((len(layer.own_slots), program.slots))
        for heater, end in inputs:
            corrections[heater] = gathered[end]
        heated = [(heater_on[slot], lag) for slot, lag in others if slot in heater_on]
        for heater, lag in heated:
            corrections[heater] = -lag
        return cls(corrections, len(heated), len(others) - len(heated))
