"""Draw in whole nanometres with gdstk, and refuse what it would silently write wrongly."""

import math
from collections.abc import Iterable
from datetime import datetime
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

import gdstk
import numpy as np
from gdstk import Cell
from numpy.typing import ArrayLike

from hwflow.chip.plain_names import writable
from hwflow.config.pdk import Layer
from hwflow.errors import DesignCheckError

NM_PER_UM = 1000
NM_PER_MM = 1_000_000
MAX_COORDINATE_NM = 2**31 - 1
MAX_ARRAY_COUNT = 32_767
MAX_VERTICES = 4000
TIMESTAMP = datetime(2000, 1, 1)
"""Fixed, so that the same design gives the same bytes."""
FOUNDRY_PREFIX = "FOUNDRY_"
"""Starts the name of a cell that wraps one of the foundry's."""


def nm(length_um: float) -> int:
    return round(length_um * NM_PER_UM)


def even(length_nm: float) -> int:
    """The next length whose half is on the grid."""
    return 2 * math.ceil(length_nm / 2)


class Box(NamedTuple):
    """A rectangle, in nanometres."""

    left: int
    bottom: int
    right: int
    top: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.top - self.bottom

    @property
    def middle(self) -> tuple[int, int]:
        return (self.left + self.right) // 2, (self.bottom + self.top) // 2

    @property
    def corners(self) -> list[tuple[int, int]]:
        left, bottom, right, top = self
        return [(left, bottom), (right, bottom), (right, top), (left, top)]

    def moved(self, x: int, y: int) -> "Box":
        return Box(self.left + x, self.bottom + y, self.right + x, self.top + y)

    def grown(self, by: int) -> "Box":
        return Box(self.left - by, self.bottom - by, self.right + by, self.top + by)


def bounds(boxes: Iterable[Box]) -> Box:
    left, bottom, right, top = zip(*boxes, strict=True)
    return Box(int(min(left)), int(min(bottom)), int(max(right)), int(max(top)))


def centred(width: int, height: int) -> Box:
    return Box(-width // 2, -height // 2, width // 2, height // 2)


def box_of(shape: Cell | gdstk.Polygon) -> Box:
    corners = np.ravel(shape.bounding_box() or np.zeros(4))
    return Box(*map(nm, corners.tolist()))


def polygons_on(cell: Cell, layer: Layer | None) -> list[gdstk.Polygon]:
    """All that a cell and its children have on a layer, which a process may lack."""
    return cell.get_polygons(layer=layer[0], datatype=layer[1]) if layer else []


def add_polygon(cell: Cell, points_nm: ArrayLike, layer: Layer) -> None:
    points = np.rint(points_nm)
    if not np.isfinite(points).all():
        raise DesignCheckError(f"A shape in {cell.name} has a coordinate that is not a number.")
    cell.add(gdstk.Polygon((points / NM_PER_UM).tolist(), *layer))


def add_union(cell: Cell, boxes: ArrayLike, layer: Layer) -> None:
    """Add rectangles, each a `Box` or a row like one, as the outline of their union."""
    diagonals = np.divide(boxes, NM_PER_UM).view(complex).tolist()
    parts = [gdstk.rectangle(*diagonal) for diagonal in diagonals]
    cell.add(*gdstk.boolean(parts, [], "or", 1 / NM_PER_UM, *layer))


def add_name(cell: Cell, text: str, x: int, y: int, layer: Layer) -> None:
    """Add a GDS text, which tools can read and which has no area."""
    cell.add(gdstk.Label(text, (x / NM_PER_UM, y / NM_PER_UM), layer=layer[0], texttype=layer[1]))


def add_lettering(cell: Cell, text: str, x: int, y: int, size: int, layer: Layer) -> None:
    for letter in gdstk.text(text, size, (x, y)):
        add_polygon(cell, letter.points, layer)


def place(
    parent: Cell, cell: Cell, x: int, y: int, *, flip_x: bool = False, flip_y: bool = False
) -> None:
    origin = x / NM_PER_UM, y / NM_PER_UM
    parent.add(gdstk.Reference(cell, origin, math.pi * flip_x, x_reflection=flip_x != flip_y))


def place_on_wires(parent: Cell, cell: Cell, x: int, wires: np.ndarray, pitch_nm: int) -> None:
    """Place a cell on each of the sorted `wires`, as few arrays as possible."""
    if not len(wires):
        return
    steps = np.diff(wires)
    step = int(steps.min()) if len(steps) else 1
    breaks = (np.flatnonzero(steps != step) + 1).tolist()
    for start, end in pairwise(
        sorted({*breaks, *range(0, len(wires), MAX_ARRAY_COUNT), len(wires)})
    ):
        origin = x / NM_PER_UM, -int(wires[end - 1]) * pitch_nm / NM_PER_UM
        spacing = 0, step * pitch_nm / NM_PER_UM
        parent.add(gdstk.Reference(cell, origin, rows=end - start, spacing=spacing))


def write_layout(top: Cell, path: Path) -> None:
    """Write `top` and every cell beneath it, as OASIS if the suffix is `.oas` and else as GDS."""
    _, *below = _name_apart(top)
    cells = [*sorted(below, key=lambda cell: cell.name), top]
    if max(map(abs, box_of(top))) > MAX_COORDINATE_NM:
        raise DesignCheckError(
            f"The layout is {box_of(top).width / NM_PER_MM:,.0f} × "
            f"{box_of(top).height / NM_PER_MM:,.0f} mm, and GDS coordinates end at "
            f"{MAX_COORDINATE_NM / NM_PER_MM:,.0f} mm. Use a smaller mesh, or prune and compile it."
        )
    library = gdstk.Library("hwflow", unit=1e-6, precision=1e-9)
    library.add(*cells)
    with writable(path) as name:
        if path.suffix == ".oas":
            library.write_oas(name)
        else:
            library.write_gds(name, max_points=MAX_VERTICES, timestamp=TIMESTAMP)


def _name_apart(top: Cell) -> list[Cell]:
    """Every cell from `top` down, with `$1`, `$2`… added to a name that is already taken.

    Two foundry files may each have a TEXT of their own, or a PAD. hwflow's cells keep their names.
    """
    own = _family([top], stop_at=FOUNDRY_PREFIX)
    cells = _family(own)
    wanted, taken = {cell.name for cell in cells}, set[str]()
    for cell in cells:
        if cell.name in taken:
            spares = (f"{cell.name}${number}" for number in count(1))
            cell.name = next(name for name in spares if name not in wanted and name not in taken)
        taken.add(cell.name)
    return cells


def _family(parents: list[Cell], stop_at: str | None = None) -> list[Cell]:
    """`parents`, then all their descendants but those of cells whose names start with `stop_at`."""
    # gdstk's own list of dependencies goes by name, and so hides a second cell of that name.
    cells, seen = list(parents), {id(cell) for cell in parents}
    for cell in cells:
        if stop_at and cell.name.startswith(stop_at):
            continue
        for child in (reference.cell for reference in cell.references):
            if isinstance(child, Cell) and id(child) not in seen:
                seen.add(id(child))
                cells.append(child)
    return cells
