"""The size and the losses of a layout, from its plan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hwflow.chip.die.floorplan import Floorplan, plan_chip
from hwflow.chip.gds import NM_PER_MM, NM_PER_UM
from hwflow.chip.layer.block import Block
from hwflow.chip.losses import bend_loss_db, common_loss_db, worst_path_loss_db
from hwflow.config.pdk import Pdk
from hwflow.design.circuit import Circuit, Part
from hwflow.design.elements import Kind


@dataclass(frozen=True, eq=False)
class LayerFootprint:
    """The lengths, area and losses of one layer of a `Footprint`."""

    column_length_um: np.ndarray
    """The guide that a route covers in each column, and in any room left for metal before it."""
    arm_length_um: np.ndarray
    """For each column, the length of one arm between the two couplers; 0 if it has no couplers."""
    input_feed_um: float
    """From an input's grating to the first column."""
    path_length_um: float
    """From an input's grating to an output's."""
    core_area_mm2: float
    """The rectangle round its guides."""
    common_loss_db: float
    """What every route loses in guide and gratings, and a wire's mean loss in bends."""
    worst_path_loss_db: float
    """All the losses of the route that loses most."""


@dataclass(frozen=True, eq=False)
class Footprint:
    """What `footprint` returns. It also has `core_area_mm2`, `die_area_mm2` and the worst loss."""

    layers: tuple[LayerFootprint, ...]
    die_width_mm: float
    die_height_mm: float
    """For cores alone, the die is the rectangle round them."""
    fits: bool
    problems: tuple[str, ...]
    """Each limit of the package that the chip passes, with what to change."""
    heaters: int
    pads: int
    """The layers' signal and ground pads together; none for cores alone."""
    ground_pads: int
    ground_pad_ma: float
    """The most that a ground pad carries, with every heater at 2π."""
    ports: int
    """Inputs and outputs, without the test structures' gratings."""
    lasers: int
    """One for each layer that has an encoder."""
    encoder_heaters: int
    crossings: int

    @property
    def core_area_mm2(self) -> float:
        return sum(layer.core_area_mm2 for layer in self.layers)

    @property
    def die_area_mm2(self) -> float:
        return self.die_width_mm * self.die_height_mm

    @property
    def worst_path_loss_db(self) -> float:
        return max((layer.worst_path_loss_db for layer in self.layers), default=0.0)


def footprint(
    circuits: Sequence[Circuit], pdk: Pdk, core_only: bool = False, match_outputs: bool = True
) -> Footprint:
    """The size, pads and losses of the layout that `write_chip` would draw, without drawing it.

    Args:
        circuits: One for each layer, such as a design's `fed_circuits`.
        pdk: The process, in its package if it has one.
        core_only: Count only waveguides and heaters, with no wiring, gratings or die.
        match_outputs: Make the waveguides to a layer's outputs equally long. A classifier's
            chip does not, which can only make it smaller.

    Example:
        >>> from hwflow.chip import footprint
        >>> from hwflow.config.pdk import load_pdk
        >>> from hwflow.design.clements import clements_mesh
        >>> size = footprint([clements_mesh(4)], load_pdk("generic"))
        >>> size.heaters, size.fits
        (16, True)
    """
    return measure(plan_chip(circuits, pdk, core_only, match_outputs))


def measure(plan: Floorplan) -> Footprint:
    blocks = plan.blocks
    circuits = [block.core.circuit for block in blocks]
    in_encoder = [circuit.part == Part.ENCODER for circuit in circuits]
    grounds = [ground for block in blocks if block.wiring for ground in block.wiring.grounds]
    heaters = sum(len(block.core.heaters) for block in blocks)
    ground_pads = sum(len(ground.tap_x) for ground in grounds)
    return Footprint(
        layers=tuple(map(_layer, blocks)),
        die_width_mm=plan.die.width / NM_PER_MM,
        die_height_mm=plan.die.height / NM_PER_MM,
        fits=plan.fits,
        problems=tuple(plan.problems),
        heaters=heaters,
        pads=0 if plan.core_only else heaters + ground_pads,
        ground_pads=ground_pads,
        ground_pad_ma=max((ground.full_currents_ma()[0] for ground in grounds), default=0.0),
        ports=sum(int(np.sum(end.wires >= 0)) for block in blocks for end in block.ends),
        lasers=sum(bool(each.any()) for each in in_encoder),
        encoder_heaters=sum(
            int(c.has_heater[own].sum()) for c, own in zip(circuits, in_encoder, strict=True)
        ),
        crossings=sum(circuit.count(Kind.CROSSING) for circuit in circuits),
    )


def _layer(block: Block) -> LayerFootprint:
    core, circuit = block.core, block.core.circuit
    mean_bends_db = float(bend_loss_db(block).sum()) / max(circuit.wires, 1)
    lengths_nm, arms_nm = np.zeros(circuit.columns), np.zeros(circuit.columns)
    margin, *slots = core.slots
    room_nm = 0.0
    for slot in slots:
        room_nm += slot.tile.path_nm
        if len(slot.members):
            # A column may take several slots. A route runs through all, but an arm lies in one.
            column = circuit.column[slot.members[0]]
            lengths_nm[column] += room_nm
            arms_nm[column] = slot.tile.arm_nm
            room_nm = 0
    fibres = block.ends[0].fibres
    feed_nm = margin.tile.path_nm + (fibres.path_nm if fibres else 0)
    return LayerFootprint(
        column_length_um=lengths_nm / NM_PER_UM,
        arm_length_um=arms_nm / NM_PER_UM,
        input_feed_um=float(feed_nm) / NM_PER_UM,
        path_length_um=float(block.path_nm) / NM_PER_UM,
        core_area_mm2=core.box.width * core.box.height / NM_PER_MM**2,
        common_loss_db=common_loss_db(block) + mean_bends_db,
        worst_path_loss_db=worst_path_loss_db(block),
    )
