"""Turn a floorplan into cells."""

import logging

import numpy as np
from gdstk import Cell

from hwflow.chip.die.arrays import draw_loopback
from hwflow.chip.die.floorplan import Floorplan, Pad
from hwflow.chip.die.outline import MARK_NM, margin
from hwflow.chip.gds import Box, add_lettering, add_name, add_polygon, add_union, centred, nm, place
from hwflow.chip.layer.block import Block
from hwflow.chip.layer.core import draw_core
from hwflow.chip.layer.fibres import draw_feeds
from hwflow.chip.layer.wiring import contact_stubs, draw_returns_and_vias

log = logging.getLogger(__name__)
TOP_CELL = "CHIP"
ADVANCE = 9 / 16
"""The width of a letter of gdstk's font, as a share of its size."""


def draw_chip(plan: Floorplan) -> Cell:
    pdk, (dx, dy) = plan.kit.pdk, plan.shift
    top = Cell(pdk.package.top_cell if pdk.package and not plan.core_only else TOP_CELL)
    for block in plan.blocks:
        if block.core.box.height:
            place(top, _draw_block(block), block.origin[0] + dx, block.origin[1] + dy)
    for port in plan.ports:
        add_name(top, port.name, port.x, port.y, pdk.layers.text)
    if not plan.core_only:
        for part in _draw_leads(plan), _draw_tests(plan), _draw_marks(plan):
            place(top, part, dx, dy)
        place(top, _draw_pads(plan), 0, 0)
        add_polygon(top, plan.die.moved(dx, dy).corners, pdk.layers.floorplan)
    if plan.left_out and plan.fits:
        log.warning("The die has no room for the test structures %s.", ", ".join(plan.left_out))
    return top


def _draw_block(block: Block) -> Cell:
    name = f"L{block.layer}"
    cell = Cell(name)
    place(cell, draw_core(block.core, f"{name}_CORE"), 0, 0)
    for end in block.ends:
        if end.fibres:
            feeds = draw_feeds(end.fibres, f"{name}_{end.tag}")
            place(cell, feeds, end.x(0), 0, flip_x=not end.is_east)
    if block.wiring:
        draw_returns_and_vias(block.wiring, wiring := Cell(f"{name}_WIRING"))
        place(cell, wiring, 0, 0)
    return cell


def _draw_leads(plan: Floorplan) -> Cell:
    """Each track with its heater's contact, as one polygon, and each strap."""
    cell = Cell("LEADS")
    stubs = {block.layer: contact_stubs(block.wiring) for block in plan.blocks if block.wiring}
    for row in plan.rows:
        owners = zip(row.leads.layer, row.leads.number, row.leads.is_ground, strict=True)
        for runs, (layer, number, is_ground) in zip(row.runs(), owners, strict=True):
            own = [] if is_ground else stubs[layer][number]
            boxes = np.vstack([runs, *(box.moved(*plan.blocks[layer].origin) for box in own)])
            add_union(cell, boxes, plan.kit.pdk.layers.metal)
    return cell


def _draw_tests(plan: Floorplan) -> Cell:
    cell = Cell("TESTS")
    for array in plan.arrays:
        draw_loopback(array, cell)
    for placed in plan.monitors:
        place(cell, placed.monitor.cell, placed.x, placed.y, flip_x=placed.is_east)
        for port in placed.ports:
            plan.kit.grating.end_guide(cell, port.x, port.y, east_end=placed.is_east)
    return cell


def _draw_marks(plan: Floorplan) -> Cell:
    """A metal cross in every corner but the north-east, so that a turned die shows."""
    cell, mark, metal = Cell("MARKS"), Cell("MARK"), plan.kit.metal
    stroke = max(MARK_NM // 6, metal.width(0))
    add_union(mark, [centred(MARK_NM, stroke), centred(stroke, MARK_NM)], metal.pdk.layers.metal)
    south_west, south_east, _, north_west = plan.die.grown(-margin(plan.kit) - MARK_NM // 2).corners
    for corner in south_west, south_east, north_west:
        place(cell, mark, *corner)
    return cell


def _draw_pads(plan: Floorplan) -> Cell:
    pdk, box = plan.kit.pdk, plan.kit.metal.pad
    cell, pad_cell, pads = Cell("PADS"), Cell("PAD"), plan.pads
    add_polygon(pad_cell, box.corners, pdk.layers.metal)
    if pdk.layers.pad_opening:
        opening = box.grown(-nm(pdk.pads.opening_inset_um))
        add_polygon(pad_cell, opening.corners, pdk.layers.pad_opening)
    for pad in pads:
        place(cell, pad_cell, pad.x, pad.y)
        add_name(cell, pad.name, pad.x, pad.y, pdk.layers.text)
    _print_names(cell, pads, box, plan)
    return cell


def _print_names(cell: Cell, pads: list[Pad], box: Box, plan: Floorplan) -> None:
    """Letter each pad's name on the side that faces away from its lead."""
    room, longest = plan.kit.metal.name_room, max((len(pad.name) for pad in pads), default=1)
    size = min(room, int(box.width / longest / ADVANCE)) // 16 * 16
    letters = {letter: Cell(f"LETTER_{letter}") for pad in pads for letter in pad.name}
    for letter, glyph in letters.items():
        add_lettering(glyph, letter, 0, 0, size, plan.kit.pdk.layers.text)
    step = round(size * ADVANCE)
    for pad in pads:
        y = pad.y + (box.top if pad.is_named_above else box.bottom - size)
        for number, letter in enumerate(pad.name):
            place(cell, letters[letter], pad.x + number * step - len(pad.name) * step // 2, y)
