"""The size and the losses of a layout, from its plan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hwflow.chip.die.floorplan import Floorplan, plan_chip
from hwflow.chip.gds import NM_PER_MM, NM_PER_UM
from hwflow.chip.layer.block import Block
from hwflow.config.pdk import Pdk
from hwflow.design.circuit import Circuit, Kind, loss_db

NM_PER_CM = 10 * NM_PER_MM


@dataclass(frozen=True, eq=False)
class LayerFootprint:
    column_length_um: np.ndarray
    """The guide that a route covers in each column, and in any room left for metal before it."""
    path_length_um: float
    """From an input's grating to an output's."""
    core_area_mm2: float
    """The rectangle round its guides."""
    common_loss_db: float
    """What every route loses, in guide and gratings."""
    worst_path_loss_db: float
    """That, and the couplers and crossings of the route that loses most."""


@dataclass(frozen=True, eq=False)
class Footprint:
    layers: tuple[LayerFootprint, ...]
    die_width_mm: float
    die_height_mm: float
    """For cores alone, the die is the rectangle round them."""
    fits: bool
    heaters: int
    pads: int
    """Signal and ground pads together; none for cores alone."""
    ground_pads: int
    ground_pad_ma: float
    """The most that a ground pad carries, with every heater at 2π."""
    ports: int
    """Inputs and outputs, without the test structures' gratings."""

    @property
    def core_area_mm2(self) -> float:
        return sum(layer.core_area_mm2 for layer in self.layers)

    @property
    def die_area_mm2(self) -> float:
        return self.die_width_mm * self.die_height_mm

    @property
    def worst_path_loss_db(self) -> float:
        return max((layer.worst_path_loss_db for layer in self.layers), default=0.0)


def footprint(circuits: Sequence[Circuit], pdk: Pdk, core_only: bool = False) -> Footprint:
    """The figures of the layout that `write_chip` would draw, without drawing it."""
    return measure(plan_chip(circuits, pdk, core_only))


def measure(plan: Floorplan) -> Footprint:
    blocks, grounds = plan.blocks, [block.ground for block in plan.blocks if block.ground]
    return Footprint(
        layers=tuple(map(_layer, blocks)),
        die_width_mm=plan.die.width / NM_PER_MM,
        die_height_mm=plan.die.height / NM_PER_MM,
        fits=plan.fits,
        heaters=sum(len(block.core.heaters) for block in blocks),
        pads=sum(len(part.points) for b in blocks for part in (b.pads, b.ground) if part),
        ground_pads=sum(len(ground.points) for ground in grounds),
        ground_pad_ma=max((ground.full_currents_ma()[0] for ground in grounds), default=0.0),
        ports=sum(int(np.sum(end.wires >= 0)) for block in blocks for end in block.ends),
    )


def common_loss_db(block: Block) -> float:
    losses, gratings = block.core.kit.pdk.losses, sum(bool(end.fibres) for end in block.ends)
    guide_nm = block.path_nm if block.core.box.height else 0
    return float(guide_nm / NM_PER_CM * losses.guide_db_per_cm + gratings * losses.grating_db)


def _layer(block: Block) -> LayerFootprint:
    core, circuit, common_db = block.core, block.core.circuit, common_loss_db(block)
    lengths_nm, room_nm = np.zeros(circuit.columns), 0.0
    for slot in core.slots[1:]:
        room_nm += slot.tile.path_nm
        if len(slot.members):
            lengths_nm[circuit.column[slot.members[0]]] += room_nm
            room_nm = 0
    return LayerFootprint(
        column_length_um=lengths_nm / NM_PER_UM,
        path_length_um=float(block.path_nm) / NM_PER_UM,
        core_area_mm2=core.box.width * core.box.height / NM_PER_MM**2,
        common_loss_db=common_db,
        worst_path_loss_db=common_db + _worst_device_loss_db(block),
    )


def _worst_device_loss_db(block: Block) -> float:
    circuit, losses = block.core.circuit, block.core.kit.pdk.losses
    own_db = loss_db(circuit.kind, losses.coupler_db, losses.crossing_db)
    worst_db = np.full(circuit.wires + 1, -np.inf)
    worst_db[circuit.inputs[circuit.inputs >= 0]] = 0
    for members in (slot.members for slot in block.core.slots if len(slot.members)):
        kind, upper = circuit.kind[members[0]], circuit.wire[members]
        if kind == Kind.MZI:
            either = np.maximum(worst_db[upper], worst_db[upper + 1])
            worst_db[upper] = worst_db[upper + 1] = either + own_db[members]
        elif kind == Kind.CROSSING:
            swapped = worst_db[[upper + 1, upper]] + own_db[members]
            worst_db[[upper, upper + 1]] = swapped
        else:
            worst_db[upper] += own_db[members]
    return float(worst_db[circuit.outputs].max(initial=0))
