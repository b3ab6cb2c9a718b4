"""The written layout as an SVG, which stays sharp however far it is zoomed."""

from functools import cache
from pathlib import Path

import gdstk

from hwflow.chip.plain_names import readable, writable
from hwflow.config.pdk import Pdk

_MOST_SHAPES = 300_000
"""Past this, a browser takes seconds to redraw."""
_COLOURS = {
    "silicon": "#0072b2",
    "heater": "#d55e00",
    "metal": "#e6b422",
    "pad_opening": "#8a6d1a",
    "grating_etch": "#009e73",
    "text": "#444444",
}


def write_chip_svg(gds: Path, pdk: Pdk, path: Path) -> bool:
    """Whether the layout was small enough to draw."""
    with readable(gds) as name:
        library = gdstk.read_gds(name)
    (top,) = library.top_level()
    assert isinstance(top, gdstk.Cell)
    colours = {layer: _COLOURS[role] for role, layer in pdk.layers if layer and role in _COLOURS}
    for cell in library.cells:
        assert isinstance(cell, gdstk.Cell)
        cell.remove(*cell.labels)
        cell.filter([*colours, pdk.layers.floorplan], remove=False)
    if top.bounding_box() is None or _shapes(top) > _MOST_SHAPES:
        return False
    # A hairline keeps a guide visible when the whole die is in view.
    hairline = {"stroke-width": "0.3px", "vector-effect": "non-scaling-stroke"}
    styles = {
        layer: {"fill": colour, "fill-opacity": "0.55", "stroke": colour} | hairline
        for layer, colour in colours.items()
    }
    styles[pdk.layers.floorplan] = {"fill": "none", "stroke": "black"} | hairline
    with writable(path) as name:
        top.write_svg(
            name, scaling=1, precision=3, shape_style=styles, background="white", pad="1%"
        )
    return True


def _shapes(top: gdstk.Cell) -> int:
    """How many polygons the hierarchy stands for."""

    @cache
    def count(cell: gdstk.Cell) -> int:
        placed = (
            (reference.repetition.size or 1) * count(reference.cell)
            for reference in cell.references
        )
        return len(cell.polygons) + len(cell.paths) + sum(placed)

    return count(top)
