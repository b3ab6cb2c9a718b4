"""Polygons as arrays of their edges, so that thousands of them are measured in one step.

An edge is ((x, y), (x, y)), from its start to its end, in nanometres. As in KLayout, the inside of
a polygon lies to the right of each edge.
"""

import klayout.db as db
import numpy as np
import shapely

from hwflow.verify.geometry.grouping import spread

APART_NM = 2**33
"""More than any layout is wide or high."""
_PUNCTUATION_TO_SPACES = str.maketrans("(),;", "    ")


def rings_of(polygon: db.Polygon) -> list[np.ndarray]:
    """The corners of a polygon's hull, and then those of each hole."""
    # Its text, "(0,0;0,9;9,9;9,0/…)", is read ten times as fast as its points are one by one.
    rings = db.Polygon.to_s(polygon).translate(_PUNCTUATION_TO_SPACES).split("/")
    return [np.fromstring(ring, np.int64, sep=" ").reshape(-1, 2) for ring in rings]


def edges_round(rings: list[np.ndarray]) -> np.ndarray:
    """The edges of closed rings of corners."""
    ends = [part for ring in rings for part in (ring[1:], ring[:1])]
    return np.concatenate([np.concatenate(rings), np.concatenate(ends)], axis=1).reshape(-1, 2, 2)


def spans_inside(edges: np.ndarray, lines_y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut polygons into rows between level lines, of which one runs through every corner.

    Returns the row of each span that lies inside, and its (west, east) along the row's middle. They
    are sorted from south to north, and then from west to east.
    """
    first, last = np.searchsorted(lines_y, np.sort(edges[:, :, 1], axis=1).T)
    edge, within = spread(last - first)
    row = first[edge] + within
    (start_x, start_y), (end_x, end_y) = edges[edge].transpose(1, 2, 0)
    middle_y = (lines_y[row] + lines_y[row + 1]) / 2
    x = start_x + (end_x - start_x) * (middle_y - start_y) / (end_y - start_y)
    # Along a row, edges lead in and out by turns.
    order = np.lexsort((x, row))
    return row[order[::2]], x[order].reshape(-1, 2)


def rectangles(polygons: list[np.ndarray]) -> list[np.ndarray]:
    """For the edges of each rectilinear polygon, the (left, bottom, right, top) of its tiles.

    No coordinate may be negative.
    """
    if not polygons:
        return []
    edges = np.concatenate(polygons)
    # Set one above another, they are cut into rows all at once.
    edges[:, :, 1] += APART_NM * spread(np.array([len(each) for each in polygons]))[0][:, None]
    upright = edges[edges[:, 0, 1] != edges[:, 1, 1]]
    lines_y = np.unique(upright[:, :, 1])
    row, spans = spans_inside(upright, lines_y)
    owner, (bottom, top) = lines_y[row] // APART_NM, lines_y[np.array([row, row + 1])] % APART_NM
    tiles = np.column_stack([spans[:, 0], bottom, spans[:, 1], top])
    return np.split(tiles, np.searchsorted(owner, np.arange(1, len(polygons))))


def diagonals(boxes: np.ndarray) -> np.ndarray:
    """The cheapest geometries with these bounds, which are all that a tree looks at."""
    return shapely.linestrings(boxes.reshape(-1, 2, 2))


def facing_closely(edges: np.ndarray, width_nm: int, space_nm: int) -> np.ndarray:
    """Which level or upright edges may be nearer to an opposite one than the limits allow."""
    is_close = np.zeros(len(edges), bool)
    # A quarter turn makes the level edges upright, and keeps the inside on their right.
    for turned in edges, edges[:, :, ::-1] * (1, -1):
        x, (start_y, end_y) = turned[:, 0, 0], turned[:, :, 1].T
        west_sides, east_sides = np.flatnonzero(end_y > start_y), np.flatnonzero(end_y < start_y)
        boxes = np.column_stack([x, np.minimum(start_y, end_y), x, np.maximum(start_y, end_y)])
        reach = max(width_nm, space_nm) - 1
        around = boxes[west_sides] + (1 - space_nm, -reach, width_nm - 1, reach)
        west, east = shapely.STRtree(diagonals(boxes[east_sides])).query(diagonals(around))
        near, far = boxes[west_sides[west]], boxes[east_sides[east]]
        across = far[:, 0] - near[:, 0]
        along = np.maximum(np.maximum(far[:, 1] - near[:, 3], near[:, 1] - far[:, 3]), 0)
        # The polygon lies east of a west side, and space lies west of it.
        limit_nm = np.select([across > 0, across < 0], [width_nm, space_nm], reach + 1)
        is_under = np.hypot(across, along) < limit_nm
        west, east = west[is_under], east[is_under]
        is_close[west_sides[west]] = is_close[east_sides[east]] = True
    return is_close
