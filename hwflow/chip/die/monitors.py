"""Test structures. Each has its gratings on the fibre pitch at x = 0, and lies east of them."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from gdstk import Cell

from hwflow.chip.cells.curves import QUARTER, Moves, arc, dip, straight
from hwflow.chip.cells.kit import Kit
from hwflow.chip.cells.tiles import Tile, Tiles
from hwflow.chip.gds import Box, add_name, add_union, bounds, box_of, even, nm, place
from hwflow.design.elements import Kind

CROSSING_COLUMNS = 16
"""An even number, so that light leaves on the wire that it entered."""
SPIRAL_TURNS = 6
"""An even number, so that both ends leave the spiral on its north side."""
SPIRAL_STRAIGHT_NM = 400_000
HEATER_NAME = "TEST_HEATER"


@dataclass(frozen=True, eq=False)
class Monitor:
    cell: Cell
    """Without its gratings and pads."""
    ports: dict[str, int]
    """The y of each grating's port."""
    pads: dict[str, tuple[int, int]] = field(default_factory=dict)
    pads_box: Box | None = None
    """Round its pads, their names and its heater."""

    @cached_property
    def box(self) -> Box:
        return bounds([box_of(self.cell), *([self.pads_box] if self.pads_box else [])])


def make_monitors(kit: Kit, tiles: Tiles) -> list[Monitor]:
    """In the order in which they get a package's spare fibres."""
    return [
        _heated_mzi(kit, tiles[Kind.COUPLER], tiles[Kind.MZI]),
        _coupler(kit, tiles[Kind.COUPLER]),
        _crossings(kit, tiles[Kind.CROSSING]),
        _spiral(kit),
        _reference(kit),
    ]


def _monitor(cell: Cell, *port_ys: int) -> Monitor:
    return Monitor(cell, {f"{cell.name}_{end}": y for end, y in zip("ABC", port_ys, strict=False)})


def _port_below(kit: Kit, y: int) -> int:
    """The first place on the fibre pitch to which a guide at `y` can turn south and back."""
    pitch = nm(kit.pdk.gratings.pitch_um)
    return (y - 2 * kit.radius - kit.gap) // pitch * pitch


def _u_turn(kit: Kit, drop: int) -> Moves:
    corner = arc(kit.radius, -QUARTER)
    return corner + straight(drop - 2 * kit.radius) + corner


def _add_route(kit: Kit, cell: Cell, x: int, y: int, moves: Moves) -> None:
    """Draw each move as a ribbon of its own. All must be straights, quarter turns or half turns."""
    at, facing = complex(x, y), 1 + 0j
    for length, turn in moves:
        if length > 0:
            outline = kit.ribbon([(length, turn)]) @ (1, 1j) * facing + at
            kit.add_guide(cell, np.column_stack([outline.real, outline.imag]))
            at = outline[len(outline) // 2 - 1 : len(outline) // 2 + 1].mean()
            facing *= 1j ** round(turn / QUARTER)


def _lead(kit: Kit) -> int:
    return kit.terminator.box.width + 2 * kit.gap


def _add_fed_splitter(kit: Kit, cell: Cell, splitter: Tile, x: int) -> None:
    place(cell, kit.straight(x), 0, 0)
    place(cell, splitter.cell, x, 0)
    kit.terminator.end_guide(cell, x, -kit.pitch, east_end=False)


def _heated_mzi(kit: Kit, splitter: Tile, mzi: Tile) -> Monitor:
    """An unbalanced MZI. Its fringes give the group index, and their shift with power gives Pπ."""
    cell, pitch, metal, heater = Cell("TEST_MZI"), kit.pitch, kit.metal, kit.heater
    arm = max(mzi.run - 2 * splitter.run, 4 * kit.radius + kit.gap)
    pad_x = max(nm(kit.pdk.pads.pitch_um) // 2, heater.run // 2 + metal.space + metal.trace)
    clear_x = nm(kit.pdk.gratings.pad_clearance_um) + metal.pad.right + pad_x
    lead = max(_lead(kit), clear_x - splitter.run - arm // 2)
    arms_x, end_x = lead + splitter.run, lead + 2 * splitter.run + arm
    _add_fed_splitter(kit, cell, splitter, lead)
    place(cell, kit.straight(arm), arms_x, 0)
    kit.add_guide(cell, kit.ribbon(dip(arm, kit.gap, pitch, kit.radius, QUARTER)), arms_x, -pitch)
    place(cell, splitter.cell, arms_x + arm, 0)
    kit.terminator.end_guide(cell, end_x, 0, east_end=True)
    south = _port_below(kit, -2 * pitch)
    _add_route(kit, cell, end_x, -pitch, _u_turn(kit, -south - pitch) + straight(end_x))

    x, pad_y, half = arms_x + arm // 2, pitch + metal.pad.top, metal.trace // 2
    for part in filter(None, (heater.cell, heater.vias)):
        place(cell, part, x, 0)
    add_name(cell, HEATER_NAME, x, 0, kit.pdk.layers.text)
    pads = {"TESTP0": (x - pad_x, pad_y), "TESTG0": (x + pad_x, pad_y)}
    for side in -1, 1:
        contact, riser = x + side * heater.contact_x, x + side * pad_x
        west, east = sorted((contact, riser))
        stub, up = Box(west, -half, east, half), Box(riser - half, -half, riser + half, pad_y)
        boxes = [heater.contact.moved(contact, 0), stub, up]
        add_union(cell, boxes, kit.pdk.layers.metal)
    box = bounds(metal.pad.moved(*centre) for centre in pads.values())
    box = box._replace(bottom=heater.contact.bottom, top=box.top + metal.name_room)
    return Monitor(cell, _monitor(cell, 0, south).ports, pads, box)


def _coupler(kit: Kit, splitter: Tile) -> Monitor:
    """From A, light crosses the coupler to B and passes along it to C."""
    cell, end_x = Cell("TEST_COUPLER"), _lead(kit) + splitter.run
    _add_fed_splitter(kit, cell, splitter, _lead(kit))
    across = _port_below(kit, -kit.pitch)
    along, beyond = _port_below(kit, across), straight(2 * kit.gap)
    _add_route(kit, cell, end_x, -kit.pitch, _u_turn(kit, -across - kit.pitch) + straight(end_x))
    _add_route(kit, cell, end_x, 0, beyond + _u_turn(kit, -along) + straight(end_x + 2 * kit.gap))
    return _monitor(cell, 0, across, along)


def _crossings(kit: Kit, swap: Tile) -> Monitor:
    """Columns of the mesh's own crossing, with the bends that it has there."""
    cell, lead = Cell("TEST_CROSSINGS"), _lead(kit)
    end_x, south = lead + CROSSING_COLUMNS * swap.run, _port_below(kit, -kit.pitch)
    place(cell, kit.straight(lead), 0, 0)
    for column in range(CROSSING_COLUMNS):
        place(cell, swap.cell, lead + column * swap.run, 0)
    kit.terminator.end_guide(cell, lead, -kit.pitch, east_end=False)
    kit.terminator.end_guide(cell, end_x, -kit.pitch, east_end=True)
    _add_route(kit, cell, end_x, 0, straight(lead) + _u_turn(kit, -south) + straight(end_x + lead))
    return _monitor(cell, 0, south)


def _spiral(kit: Kit) -> Monitor:
    """A long guide, wound in and out again as a racetrack. Against TEST_SHORT it gives the loss."""
    cell, radius, gap = Cell("TEST_SPIRAL"), kit.radius, even(kit.gap)
    radii = [radius, *(2 * radius + turn * gap + gap // 2 for turn in range(SPIRAL_TURNS))]
    lead, side = radii[-1] + 2 * radius + 2 * gap, straight(SPIRAL_STRAIGHT_NM)
    moves = straight(lead) + side
    for each in reversed(radii):
        moves += arc(each, -math.pi) + side
    for each in radii[:-1]:
        moves += arc(each, math.pi) + side
    south = _port_below(kit, -gap)
    moves += straight(lead - 2 * radius - gap) + arc(radius, QUARTER)
    moves += straight(-south - gap - 2 * radius) + arc(radius, -QUARTER)
    _add_route(kit, cell, 0, 0, moves + straight(gap))
    return _monitor(cell, 0, south)


def _reference(kit: Kit) -> Monitor:
    """Two gratings and next to nothing between them."""
    cell, south = Cell("TEST_SHORT"), _port_below(kit, 0)
    _add_route(kit, cell, 0, 0, straight(kit.gap) + _u_turn(kit, -south) + straight(kit.gap))
    return _monitor(cell, 0, south)
