"""The share of each heater's phase that reaches each route of a die, from the polygons alone.

A heater gives exactly its own phase, π·P/Pπ, to the stretch of its own guide that lies under it.
Every other stretch of every guide, its own included, gains the heater model's crosstalk.

Guides are cut into short pieces. Heat varies slowly far from its source, so the pieces of one
route in one square count there as a single stretch, and the squares grow with the distance.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import csc_array

from hwflow.devices import DeviceModels
from hwflow.devices.heater import Heater
from hwflow.verify.faults import NM_PER_UM, to_nm
from hwflow.verify.geometry.curvature import CORNER_RAD, edges_of, turns_rad
from hwflow.verify.geometry.grouping import Groups, distinct, members_of, spread
from hwflow.verify.layout.devices import PORTS, ROUNDING_NM, DeviceType
from hwflow.verify.layout.heaters import Heaters
from hwflow.verify.layout.routes import Routes

PIECE_UM = 4.0
PARALLEL_PIECE_UM = 32.0
"""A piece that runs along every heater is counted exactly, and so may be longer."""
SQUARES_UM = 8.0 * 2 ** np.arange(7)
OPENING = 3
"""A square is looked into if it is nearer to a heater than this many of its sides."""
HEATERS_AT_ONCE = 16
_LENGTH, _X, _Y, _XX, _YY = range(5)
"""A stretch's moments: the integrals along it of 1, x, y, x² and y², in µm. Stretches add."""
_Terms = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Heaters, routes, and the share that each of the first gives to each of the second."""


@dataclass(frozen=True, eq=False)
class _Level:
    """The stretches in the squares of one size."""

    side_um: float
    centres_um: np.ndarray
    """(2, squares)"""
    route: np.ndarray
    length_um: np.ndarray
    middle_um: np.ndarray
    span_um: np.ndarray
    """(2, stretches), as is `middle_um`: how far each would reach in x and y, if spread evenly."""
    stretches: Groups
    """Which stretches each square holds."""
    squares: Groups
    """Which squares of the next smaller size each holds."""


def heat_shares(
    routes: Routes, heaters: Heaters, models: DeviceModels, core_only: bool = False
) -> csc_array:
    """(routes, heaters' bodies): times each heater's own phase, it gives each route's.

    A layout of cores alone is no die, so it has no crosstalk.
    """
    heated, shape = np.flatnonzero(heaters.route >= 0), (len(routes.length_nm), len(heaters.route))
    if core_only or not min(shape) or not len(routes.guides):
        return csc_array((np.ones(len(heated)), (heaters.route[heated], heated)), shape)
    half_um = models.pdk.heater.length_um / 2
    left, bottom, right, top = heaters.bodies.bounds.T
    centres_um, is_upright = heaters.bodies.centres() / NM_PER_UM, top - bottom > right - left
    level_piece_um = PIECE_UM if is_upright.any() else PARALLEL_PIECE_UM
    width_nm = to_nm(models.pdk.waveguide.width_um)
    levels = _levels(*_stretches(routes, width_nm, level_piece_um))
    # The integral runs under each heater too, where its own phase holds instead.
    own_share = 1 - float(models.heater.crosstalk_between(0.0, -half_um, half_um))
    columns: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    # Heaters that lie together reach the same few routes.
    order = np.lexsort(centres_um.T[::-1])
    for some in np.array_split(order, -(-len(order) // HEATERS_AT_ONCE)):
        terms = _crosstalk(levels, centres_um[some].T, is_upright[some], half_um, models.heater)
        on_a_guide = np.flatnonzero(heaters.route[some] >= 0)
        own = on_a_guide, heaters.route[some[on_a_guide]], np.full(len(on_a_guide), own_share)
        reached, shares = _by_route([*terms, own], len(some))
        columns |= {body: (reached, row) for body, row in zip(some.tolist(), shares, strict=True)}
    rows, values = zip(*(columns[body] for body in range(shape[1])), strict=True)
    ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csc_array((np.concatenate(values), np.concatenate(rows), ends), shape)


def _stretches(
    routes: Routes, width_nm: int, level_piece_um: float
) -> tuple[np.ndarray, np.ndarray]:
    """The route and the moments of every piece of guide. Ports own their devices up to halfway."""
    guides = routes.guides
    pieces = [_pieces(*_centre_line(each, width_nm), level_piece_um) for each in guides.unplaced]
    shape, row = members_of(guides.outline, np.array([len(each) for each in pieces]))
    unplaced = np.vstack(pieces)[row]
    route, moments = [routes.of_guide[shape]], [_moved(unplaced, guides.at[shape] / NM_PER_UM)]
    for role in DeviceType.COUPLER, DeviceType.CROSSING:
        ports = np.flatnonzero(routes.role == role)
        start = routes.position[ports] @ (1, 1j) / NM_PER_UM
        middle = np.repeat(start.reshape(-1, PORTS).mean(axis=1), PORTS)
        if role == DeviceType.COUPLER:
            # Light is spread over both of a coupler's guides, and so feels the heat on its axis.
            start = np.repeat(start.reshape(-1, 2).mean(axis=1), 2)
        line, cut = _cut(start, middle - start, level_piece_um)
        route.append(routes.of_port[ports[line]])
        moments.append(cut)
    return np.concatenate(route), np.vstack(moments)


def _centre_line(ribbon: shapely.Geometry, width_nm: int) -> tuple[np.ndarray, np.ndarray]:
    """The start and vector in µm of each edge of both sides, moved in to the guide's middle."""
    starts, edges = edges_of(ribbon)
    is_corner = turns_rad(edges) > CORNER_RAD
    is_end = is_corner & np.roll(is_corner, -1) & (np.abs(np.abs(edges) - width_nm) <= ROUNDING_NM)
    inward = 0.5j * width_nm * np.exp(1j * np.angle(edges))
    return (starts + inward)[~is_end] / NM_PER_UM, edges[~is_end] / NM_PER_UM


def _pieces(starts: np.ndarray, edges: np.ndarray, level_piece_um: float) -> np.ndarray:
    """The moments of both sides' edges, gathered in squares of a piece's size."""
    _, moments = _cut(starts, edges, level_piece_um)
    _, square = np.unique(_numbered(_square(moments, PIECE_UM)), return_inverse=True)
    return _summed(moments, square) / 2


def _cut(
    starts: np.ndarray, lines: np.ndarray, level_piece_um: float
) -> tuple[np.ndarray, np.ndarray]:
    """Cut straight lines into pieces, and give each piece's line and moments."""
    counts = np.ceil(np.abs(lines) / np.where(lines.imag, PIECE_UM, level_piece_um)).astype(int)
    line, within = spread(counts)
    step = lines[line] / counts[line]
    middle = starts[line] + (within + 0.5) * step
    x, y = middle.real, middle.imag
    means = [np.ones(len(x)), x, y, x**2 + step.real**2 / 12, y**2 + step.imag**2 / 12]
    return line, np.abs(step)[:, None] * np.column_stack(means)


def _moved(moments: np.ndarray, by_um: np.ndarray) -> np.ndarray:
    length, first, second = moments[:, [_LENGTH]], moments[:, [_X, _Y]], moments[:, [_XX, _YY]]
    return np.hstack(
        [length, first + length * by_um, second + (2 * first + length * by_um) * by_um]
    )


def _summed(moments: np.ndarray, group: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(group, moment) for moment in moments.T])


def _square(moments: np.ndarray, side_um: float) -> np.ndarray:
    """The column and row of the square that holds each stretch's middle."""
    return np.floor(moments[:, [_X, _Y]] / moments[:, [_LENGTH]] / side_um).astype(int)


def _numbered(squares: np.ndarray) -> np.ndarray:
    """One number for each column and row."""
    return squares[:, 0] * 2**32 + squares[:, 1]


def _levels(route: np.ndarray, moments: np.ndarray) -> list[_Level]:
    """From the smallest squares to the largest."""
    levels, routes = [], int(route.max()) + 1
    smaller, square = _square(moments, SQUARES_UM[0]), np.arange(len(route))
    for side_um in SQUARES_UM:
        example, parent = distinct(_numbered(smaller))
        keys, stretch = np.unique(parent[square] * routes + route, return_inverse=True)
        (square, route), moments = np.divmod(keys, routes), _summed(moments, stretch)
        # `take` would copy an array that is not in rows, at every call.
        in_rows, corners = np.ascontiguousarray(moments.T), smaller[example]
        length_um = in_rows[_LENGTH]
        middle_um = in_rows[[_X, _Y]] / length_um
        variance = in_rows[[_XX, _YY]] / length_um - middle_um**2
        levels.append(
            _Level(
                side_um,
                centres_um=np.ascontiguousarray((corners.T + 0.5) * side_um),
                route=route,
                length_um=length_um,
                middle_um=middle_um,
                span_um=np.sqrt(12 * np.maximum(variance, 0.01)),
                stretches=Groups(square),
                squares=Groups(parent),
            )
        )
        smaller = corners // 2
    return levels


def _crosstalk(
    levels: list[_Level],
    centres_um: np.ndarray,
    is_upright: np.ndarray,
    half_um: float,
    model: Heater,
) -> Iterator[_Terms]:
    """What heaters at (2, heaters) places give, working down from the largest squares."""
    half_sizes_um = half_um * np.array([~is_upright, is_upright])
    largest, margin_um = levels[-1], model.reach_um + half_um + levels[-1].side_um
    low_um, high_um = centres_um.min(axis=1) - margin_um, centres_um.max(axis=1) + margin_um
    around_um = largest.centres_um.T
    is_around = np.all((low_um < around_um) & (around_um < high_um), axis=1)
    heater, square = np.nonzero(np.tile(is_around, (len(is_upright), 1)))
    for level in reversed(levels):
        offset_um = np.abs(level.centres_um.take(square, axis=1) - centres_um.take(heater, axis=1))
        gap_x_um, gap_y_um = np.maximum(offset_um - half_sizes_um.take(heater, axis=1), 0)
        away_um = np.sqrt(gap_x_um**2 + gap_y_um**2)
        is_near = (away_um < OPENING * level.side_um) & (level is not levels[0])
        is_felt = ~is_near & (away_um < model.reach_um)
        pair, stretch = level.stretches.of(square[is_felt])
        source = heater[is_felt][pair]
        gained = _gained(level, stretch, centres_um, is_upright, source, model)
        yield source, level.route[stretch], gained
        pair, smaller = level.squares.of(square[is_near])
        heater, square = heater[is_near][pair], smaller


def _by_route(terms: list[_Terms], heaters: int) -> tuple[np.ndarray, np.ndarray]:
    """The routes that are reached, and the (heaters, those routes) sums of the terms."""
    heater, route, share = map(np.concatenate, zip(*terms, strict=True))
    is_reached = np.bincount(route) > 0
    reached, place = np.flatnonzero(is_reached), np.cumsum(is_reached) - 1
    cell = heater * len(reached) + place[route]
    summed = np.bincount(cell, share, heaters * len(reached))
    return reached.astype(np.int32), summed.reshape(heaters, len(reached))


def _gained(
    level: _Level,
    stretch: np.ndarray,
    centres_um: np.ndarray,
    is_upright: np.ndarray,
    heater: np.ndarray,
    model: Heater,
) -> np.ndarray:
    """A stretch counts as spread evenly along the heater's axis, as a parallel one is exactly."""
    along_um, across_um = level.middle_um.take(stretch, axis=1) - centres_um.take(heater, axis=1)
    span_um = level.span_um[0].take(stretch)
    if is_upright.any():
        upright = np.flatnonzero(is_upright[heater])
        along_um[upright], across_um[upright] = across_um[upright], along_um[upright]
        span_um[upright] = level.span_um[1, stretch[upright]]
    parallel = model.crosstalk_between(across_um, along_um - span_um / 2, along_um + span_um / 2)
    return parallel * level.length_um.take(stretch) / span_um
