"""A metal net as a grid of resistors: its voltage drops, and the way from one point to another.

The grid has a line through every corner of the net, so its cells tile rectilinear metal exactly.
A slanted edge becomes a staircase.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded
from scipy.sparse import coo_array, diags_array
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from hwflow.verify.geometry.edges import APART_NM, spans_inside
from hwflow.verify.geometry.grouping import spread
from hwflow.verify.geometry.shapes import Shapes

RIM_NM = 1000
STAIR_NM, MAX_STAIRS = 1000, 1000
_LEAK_SIEMENS = 1e-9
"""Ties down any cell that a staircase has cut off."""
NETS_AT_ONCE = 128
_WIDEST_BAND = 32
"""Up to this many diagonals, a banded solver is quicker than a sparse one."""


class Contacts(NamedTuple):
    """Where current enters or leaves the metal."""

    boxes: np.ndarray
    """The (left, bottom, right, top) of each."""
    net: np.ndarray


class _Cover(NamedTuple):
    """Cell `cell[k]` holds the share `share[k]` of the metal in box `box[k]`."""

    box: np.ndarray
    cell: np.ndarray
    share: np.ndarray
    boxes: int

    def spread(self, by_box: np.ndarray, cells: int) -> np.ndarray:
        return self._summed(by_box[self.box], self.cell, cells)

    def mean(self, by_cell: np.ndarray) -> np.ndarray:
        return self._summed(by_cell[self.cell], self.box, self.boxes)

    def _summed(self, values: np.ndarray, into: np.ndarray, count: int) -> np.ndarray:
        """Each value's share, added up. A second axis of the values holds separate cases."""
        total = np.zeros((count, *values.shape[1:]))
        np.add.at(total, into, (values.T * self.share).T)
        return total


@dataclass(frozen=True, eq=False)
class Sheet:
    """The middles of the cells, in rows from south to north, and the links between neighbours."""

    points: np.ndarray
    area: np.ndarray
    links: np.ndarray
    length_nm: np.ndarray
    width_nm: np.ndarray

    def nearest(self, points: np.ndarray) -> np.ndarray:
        return KDTree(self.points).query(points)[1]

    def under(self, boxes: np.ndarray) -> _Cover:
        """The cells in each box, given as (left, bottom, right, top)."""
        x, y = self.points.T
        rows_y = np.unique(y)
        first, beyond = np.searchsorted(rows_y, boxes[:, 1::2].T)
        crossed, within = spread(beyond - first)
        # Complex numbers are sorted by their real parts, and then by their imaginary ones.
        row_ends = rows_y[first[crossed] + within] + 1j * boxes[crossed, ::2].T
        starts, stops = np.searchsorted(y + 1j * x, row_ends)
        run, within = spread(stops - starts)
        box, cell = crossed[run], starts[run] + within
        share = self.area[cell] / np.bincount(box, self.area[cell])[box]
        return _Cover(box, cell, share, len(boxes))

    def graph(self, weights: np.ndarray) -> coo_array:
        return coo_array((weights, tuple(self.links)), shape=(len(self.points),) * 2)


def drops_v(
    nets: Shapes,
    feeds: Contacts,
    currents_a: np.ndarray,
    pads: Contacts,
    sheet_ohm: float,
    bond_ohm: float,
    bend_nm: float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean voltage of each feed and pad, when the currents enter at the feeds and leave through
    the pads' bonds. A second axis of the currents holds separate cases.

    One cell overstates a corner by nearly half a square. Where wide metal turns corners, `bend_nm`
    gives the depth of further cells beside each.
    """
    at_feeds_v = np.zeros(currents_a.shape)
    at_pads_v = np.zeros((len(pads.net), *currents_a.shape[1:]))
    live = np.unique(feeds.net[np.nonzero(currents_a)[0]])
    for start in range(0, len(live), NETS_AT_ONCE):
        some = live[start : start + NETS_AT_ONCE]
        # Set apart along a diagonal, the nets share no line of the grid, and are solved as one.
        edges, owner = nets[some].edges()
        edges = _stairs(edges + APART_NM * owner[:, None, None], owner)
        (fed, feed_boxes), (bonded, pad_boxes) = _set_apart(feeds, some), _set_apart(pads, some)
        # Without a thin cell on each side of its edge, a trace would seem to run on into its pad.
        boxes = np.vstack([feed_boxes, pad_boxes, pad_boxes - RIM_NM, pad_boxes + RIM_NM])
        sheet = _grid(edges, boxes.reshape(-1, 2), bend_nm)
        at_feeds_v[fed], at_pads_v[bonded] = _solve(
            sheet, feed_boxes, currents_a[fed], pad_boxes, sheet_ohm, bond_ohm
        )
    return at_feeds_v, at_pads_v


def _set_apart(contacts: Contacts, nets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which contacts lie on these nets, and their boxes once the nets are set apart."""
    own = np.flatnonzero(np.isin(contacts.net, nets))
    return own, contacts.boxes[own] + APART_NM * np.searchsorted(nets, contacts.net[own])[:, None]


def _solve(
    sheet: Sheet,
    feeds: np.ndarray,
    currents_a: np.ndarray,
    pads: np.ndarray,
    sheet_ohm: float,
    bond_ohm: float,
) -> tuple[np.ndarray, np.ndarray]:
    fed, bonded = sheet.under(feeds), sheet.under(pads)
    count, siemens = len(sheet.points), sheet.width_nm / sheet.length_nm / sheet_ohm
    bonds = bonded.spread(np.full(len(pads), 1 / bond_ohm), count) + _LEAK_SIEMENS
    diagonal = np.bincount(sheet.links.ravel(), np.tile(siemens, 2), count) + bonds
    voltage = _voltages(sheet.links, siemens, diagonal, fed.spread(currents_a, count))
    return fed.mean(voltage), bonded.mean(voltage)


def _voltages(
    links: np.ndarray, siemens: np.ndarray, diagonal: np.ndarray, currents_a: np.ndarray
) -> np.ndarray:
    """Solve Kirchhoff's equations. Each link runs from a lower-numbered cell to a higher one."""
    (earlier, later), count = links, len(diagonal)
    # Traces are a few cells wide, so their links stay close to the matrix's diagonal.
    if (band := (later - earlier).max(initial=0)) <= _WIDEST_BAND:
        bands = np.zeros((band + 1, count), order="F")
        bands[0], bands[later - earlier, earlier] = diagonal, -siemens
        return solveh_banded(bands, currents_a, overwrite_ab=True, lower=True, check_finite=False)
    above = coo_array((-siemens, (earlier, later)), (count, count))
    network = (above + above.T + diags_array(diagonal)).tocsc()
    # The matrix is symmetric and nearly a tree's, so it needs no pivots, and has no dense blocks.
    factors = splu(network, "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=1)
    return factors.solve(currents_a)


def fork(net: Shapes, start: np.ndarray, goal: np.ndarray, strays: np.ndarray) -> np.ndarray:
    """Where the way from `start` to the nearest of `strays` leaves the way to `goal`."""
    sheet = _grid(_stairs(*net.edges()), np.vstack([start, goal, strays]))
    graph, ends = sheet.graph(sheet.length_nm), sheet.nearest(strays)
    distance = dijkstra(graph, directed=False, indices=sheet.nearest(np.array([start, goal])))
    stray = ends[np.argmin(distance[0, ends])]
    # Of all points, the junction of three ways is the nearest to their three ends together.
    total = distance.sum(axis=0) + dijkstra(graph, directed=False, indices=stray)
    return sheet.points[np.argmin(total)]


def _grid(edges: np.ndarray, more_corners: np.ndarray, bend_nm: float = 0) -> Sheet:
    corners = np.vstack([edges[:, 0], more_corners])
    lines = [_refined(np.unique(coordinates), bend_nm) for coordinates in corners.T]
    (x, y), (dx, dy) = ([(at[1:] + at[:-1]) / 2 for at in lines], map(np.diff, lines))
    span_row, spans = spans_inside(edges, lines[1])
    first, beyond = np.searchsorted(x, spans.T)
    span, within = spread(beyond - first)
    column, row = first[span] + within, span_row[span]

    # Places are counted along the rows, with an empty one at the end of each.
    row_length = len(x) + 1
    place = row * row_length + column
    western = np.flatnonzero(np.diff(place) == 1)
    above = np.minimum(np.searchsorted(place, place + row_length), len(place) - 1)
    southern = np.flatnonzero(place[above] == place + row_length)
    links = np.hstack([[western, western + 1], [southern, above[southern]]])
    length_nm = np.append(np.diff(x)[column[western]], np.diff(y)[row[southern]])
    width_nm = np.append(dy[row[western]], dx[column[southern]])
    points = np.column_stack([x[column], y[row]])
    return Sheet(points, dx[column] * dy[row], links, length_nm, width_nm)


def _refined(lines: np.ndarray, depth_nm: float) -> np.ndarray:
    if not depth_nm:
        return lines
    is_wide = np.diff(lines) > 3 * depth_nm
    return np.union1d(lines, [lines[:-1][is_wide] + depth_nm, lines[1:][is_wide] - depth_nm])


def _stairs(edges: np.ndarray, net: np.ndarray) -> np.ndarray:
    """The edges, with each slanted one cut into steps, of which a net gains MAX_STAIRS at most."""
    run = edges[:, 1] - edges[:, 0]
    slanted_nm = np.hypot(*run.T) * run.all(axis=1)
    if not slanted_nm.any():
        return edges.astype(float)
    step_nm = np.maximum(np.bincount(net, slanted_nm) / MAX_STAIRS, STAIR_NM)
    steps = np.maximum(np.ceil(slanted_nm / step_nm[net]), 1).astype(int)
    edge, within = spread(steps)
    share = np.column_stack([within, within + 1]) / steps[edge, None]
    return np.rint(edges[edge, :1] + share[:, :, None] * run[edge, None])
