"""Pack blocks, each made of a few rectangles, into the smallest die."""

from dataclasses import dataclass

from hwflow.chip.gds import Box, bounds
from hwflow.chip.layer.block import Use, Zone

BEAM = 24
STREET_NM = 30_000
Point = tuple[int, int]


@dataclass(frozen=True)
class _Packing:
    zones: tuple[Zone, ...]
    origins: dict[int, Point]
    boxes: tuple[Box, ...]


def outline(zones: list[Zone]) -> Box:
    return bounds(zone.box for zone in zones)


def pack(blocks: list[list[Zone]], clearance: int, room: Point) -> list[Point]:
    """Each block's origin. Gratings keep `clearance` from pads and others' gratings.

    Blocks are slid in from the south, widest first, at each likely x. Of the packings so far, a
    few are kept: those that overflow `room` least, and then the smallest.
    """
    best = [_Packing((), {}, ())]
    for index in sorted(range(len(blocks)), key=lambda index: -outline(blocks[index]).width):
        own = outline(blocks[index])
        tried = [
            _slide(packing, index, blocks[index], left - own.left, clearance)
            for packing in best
            for left in _likely_lefts(packing, own.width, clearance)
        ]
        best = sorted(tried, key=lambda packing: _cost(bounds(packing.boxes), room))[:BEAM]
    return [best[0].origins[index] for index in range(len(blocks))]


def line_up(blocks: list[list[Zone]], clearance: int) -> list[Point]:
    """Each block's origin in one row, with their north edges level."""
    origins, x = [], 0
    for box in map(outline, blocks):
        origins.append((x - box.left, -box.top))
        x += box.width + clearance
    return origins


def _likely_lefts(packing: _Packing, width: int, clearance: int) -> list[int]:
    recent = packing.boxes[-BEAM:]
    beside = [box.right + gap for box in recent for gap in (STREET_NM, clearance)]
    flush = [box.right - width for box in recent if box.right > width]
    return sorted({0, *beside, *flush})


def _slide(packing: _Packing, index: int, zones: list[Zone], x: int, clearance: int) -> _Packing:
    y = -outline(zones).top
    for own in zones:
        box = own.box.moved(x, 0)
        for other in packing.zones:
            uses = own.use, other.use
            meets_fibre = Use.GRATINGS in uses and Use.PLAIN not in uses
            gap = max(clearance, STREET_NM) if meets_fibre else STREET_NM
            if box.is_over(other.box, gap):
                y = min(y, other.box.bottom - gap - box.top)
    placed = [Zone(zone.box.moved(x, y), zone.use) for zone in zones]
    origins = packing.origins | {index: (x, y)}
    return _Packing((*packing.zones, *placed), origins, (*packing.boxes, outline(placed)))


def _cost(box: Box, room: Point) -> tuple[int, int]:
    return max(box.width - room[0], 0) + max(box.height - room[1], 0), box.width * box.height
