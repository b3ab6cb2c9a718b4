"""A passive, unbalanced MZI. Its fringes give the guide's group index and the couplers' split."""

import math

from gdstk import Cell

from hwflow.chip.cells.curves import QUARTER, arc, dip, straight
from hwflow.chip.cells.kit import Kit
from hwflow.chip.cells.tiles import Tile
from hwflow.chip.gds import add_lettering, nm, place

LETTER_NM = 40_000


def draw_test_mzi(kit: Kit, splitter: Tile) -> tuple[Cell, dict[str, tuple[int, int]]]:
    """The cell, with both gratings on its west side, and the place of each grating's port."""
    cell, radius, pitch = Cell("TEST_MZI"), kit.radius, kit.pitch
    fibre, lead = nm(kit.pdk.gratings.pitch_um), kit.terminator.box.width + 2 * kit.gap
    south = -fibre * math.ceil((2 * pitch + 2 * radius + kit.gap) / fibre)
    arm = 4 * radius + kit.gap
    arms_x = lead + splitter.run
    end_x = arms_x + arm + splitter.run
    place(cell, kit.straight(lead), 0, 0)
    place(cell, splitter.cell, lead, 0)
    place(cell, kit.straight(arm), arms_x, 0)
    kit.add_guide(cell, kit.ribbon(dip(arm, kit.gap, pitch, radius, QUARTER)), arms_x, -pitch)
    place(cell, splitter.cell, arms_x + arm, 0)
    corner = arc(radius, -QUARTER)
    home = corner + straight(-south - pitch - 2 * radius) + corner + straight(end_x)
    kit.add_guide(cell, kit.ribbon(home), end_x, -pitch)
    kit.terminator.end_guide(cell, lead, -pitch, east_end=False)
    kit.terminator.end_guide(cell, end_x, 0, east_end=True)
    ports = {"TEST_MZI_A": (0, 0), "TEST_MZI_B": (0, south)}
    for x, y in ports.values():
        kit.grating.end_guide(cell, x, y, east_end=False)
    add_lettering(cell, "hwflow", 0, pitch, LETTER_NM, kit.pdk.layers.text)
    return cell, ports
