"""A metal net as a grid of resistors: its voltage drops, and the way from one point to another.

The grid has a line through every corner of the net, so its cells tile rectilinear metal exactly.
A slanted edge becomes a staircase.
"""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import coo_array, csr_array, diags_array
from scipy.sparse.csgraph import dijkstra, laplacian
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

RIM_NM = 1000
STAIR_NM, MAX_STAIRS = 1000, 1000
_LEAK_SIEMENS = 1e-9
"""Ties down any cell that a staircase has cut off."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """The middles of the cells, and the links between neighbours."""

    points: np.ndarray
    area: np.ndarray
    links: np.ndarray
    length_nm: np.ndarray
    width_nm: np.ndarray

    def nearest(self, points: np.ndarray) -> np.ndarray:
        return KDTree(self.points).query(points)[1]

    def under(self, boxes: np.ndarray) -> csr_array:
        """The share of each box's metal that each cell holds."""
        box, cell = shapely.STRtree(shapely.points(self.points)).query(shapely.box(*boxes.T))
        shares = self.area[cell] / np.bincount(box, self.area[cell])[box]
        return csr_array((shares, (box, cell)), shape=(len(boxes), len(self.points)))

    def graph(self, weights: np.ndarray) -> coo_array:
        return coo_array((weights, tuple(self.links)), shape=(len(self.points),) * 2)


def drops_v(
    net: shapely.Geometry,
    feeds: np.ndarray,
    currents_a: np.ndarray,
    pads: np.ndarray,
    sheet_ohm: float,
    bond_ohm: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean voltage of each feed and pad, both given as (left, bottom, right, top), when the
    currents enter at the feeds and leave through the pads' bonds."""
    corners = np.vstack([feeds, pads]).reshape(-1, 2)
    # Without a thin cell on each side of its edge, a trace would seem to run on into its pad.
    sheet = _grid(net, np.vstack([corners - RIM_NM, corners, corners + RIM_NM]))
    fed, bonded = sheet.under(feeds), sheet.under(pads)
    metal = laplacian(sheet.graph(sheet.width_nm / sheet.length_nm / sheet_ohm), symmetrized=True)
    bonds = diags_array(bonded.sum(axis=0) / bond_ohm + _LEAK_SIEMENS)
    voltage = spsolve((metal + bonds).tocsc(), currents_a @ fed)
    return fed @ voltage, bonded @ voltage


def fork(
    net: shapely.Geometry, start: np.ndarray, goal: np.ndarray, strays: np.ndarray
) -> np.ndarray:
    """Where the way from `start` to the nearest of `strays` leaves the way to `goal`."""
    sheet = _grid(net, np.vstack([start, goal, strays]))
    graph, ends = sheet.graph(sheet.length_nm), sheet.nearest(strays)
    distance = dijkstra(graph, directed=False, indices=sheet.nearest(np.array([start, goal])))
    stray = ends[np.argmin(distance[0, ends])]
    # Of all points, the junction of three ways is the nearest to their three ends together.
    total = distance.sum(axis=0) + dijkstra(graph, directed=False, indices=stray)
    return sheet.points[np.argmin(total)]


def _grid(net: shapely.Geometry, more_corners: np.ndarray) -> Sheet:
    corners = np.vstack([_corners(net), more_corners])
    lines = [np.unique(coordinates) for coordinates in corners.T]
    (x, y), (dx, dy) = ([(at[1:] + at[:-1]) / 2 for at in lines], map(np.diff, lines))
    shapely.prepare(net)
    inside = shapely.contains_xy(net, x[:, None], y)
    i, j = np.nonzero(inside)
    number = np.full((len(x) + 1, len(y) + 1), -1, np.int32)
    number[i, j] = np.arange(len(i))
    points, size = np.column_stack([x[i], y[j]]), np.hstack([dy[j], dx[i]])
    links = np.array(
        [np.tile(np.arange(len(i)), 2), np.hstack([number[i + 1, j], number[i, j + 1]])]
    )
    is_linked = links[1] >= 0
    length_nm = np.abs(np.subtract(*points[links[:, is_linked]])).sum(axis=1)
    return Sheet(points, dx[i] * dy[j], links[:, is_linked], length_nm, size[is_linked])


def _corners(net: shapely.Geometry) -> np.ndarray:
    rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(net)))
    edges = np.vstack([np.stack([ring[:-1], ring[1:]], axis=1) for ring in rings])
    slanted = shapely.multilinestrings(
        shapely.linestrings(edges[np.all(edges[:, 0] != edges[:, 1], axis=1)])
    )
    stairs = (
        shapely.segmentize(slanted, max(STAIR_NM, shapely.length(slanted) / MAX_STAIRS))
        if slanted
        else None
    )
    return np.vstack([edges[:, 0], shapely.get_coordinates(stairs)])
