"""Check a die against its package or, with none, the PDK's `die`, `pads` and `gratings`."""

import klayout.db as db
import numpy as np
from scipy.spatial import KDTree

from hwflow.config.pdk import Pdk
from hwflow.verify.faults import NM_PER_UM, Check, Findings, Rule, to_nm
from hwflow.verify.geometry.pairs import meeting, uncovered
from hwflow.verify.geometry.shapes import Shapes, place
from hwflow.verify.layout.devices import ROUNDING_NM
from hwflow.verify.layout.ports import FIBRE_TOLERANCE_NM
from hwflow.verify.layout.rules import centres

FRAME, ARRAY = Rule(Check.RULE, "package frame"), Rule(Check.RULE, "fibre array")
PAD_PLACE, PAD_SIZE = Rule(Check.RULE, "pad position"), Rule(Check.RULE, "pad size")
CLEARANCE = Rule(Check.RULE, "pad near grating")
EDGE_REACH_NM = 200_000
"""How far inside the margin an array's outermost fibres, or an edge's outermost pads, may lie."""


def check_frame(top_cell: str, die: db.Box, pdk: Pdk, found: Findings) -> None:
    """The size, the origin and the top cell's name, by which a foundry takes the file in."""
    width, height = (to_nm(1000 * side) for side in (pdk.die.max_width_mm, pdk.die.max_height_mm))
    if pdk.die.fixed_size and (die.width() < width or die.height() < height):
        message = f"the die is smaller than {pdk.die.max_width_mm:g} × {pdk.die.max_height_mm:g} mm"
        found.add(FRAME, message, (die.right, die.top))
    if not (package := pdk.package):
        return
    origin = die.center() if package.origin == "centre" else die.p1
    if origin != db.Point(0, 0):
        message = f"{package.name} has its origin at the die's {package.origin}"
        found.add(FRAME, message, (origin.x, origin.y))
    if top_cell != package.top_cell:
        found.add(FRAME, f"the top cell is {top_cell}, and {package.name} has {package.top_cell}")


def check_arrays(
    fibres: np.ndarray, guide_ends: np.ndarray, die: db.Box, pdk: Pdk, found: Findings
) -> None:
    """Each fibre's place must be one of an array at the edge that its grating points to."""
    for sign, edge, name in (-1, die.left, "west"), (1, die.right, "east"):
        own = fibres[(fibres[:, 0] > guide_ends[:, 0]) == (sign > 0)]
        if not len(own):
            continue
        if pdk.package and (at := pdk.package.positions):
            ys = to_nm(at.first_fibre_y_um) + _steps(at.fibres_per_side, pdk.gratings.pitch_um)
            places = np.column_stack([np.full(len(ys), sign * to_nm(at.fibre_x_um)), ys])
            is_astray = _distances(own, places, die) > FIBRE_TOLERANCE_NM
            message = f"{pdk.package.name} has no fibre of its {name} array here"
        else:
            is_astray = _is_off_array(sign * (edge - own[:, 0]), own[:, 1], pdk)
            message = f"one array at the {name} edge cannot reach this grating"
        found.everywhere(ARRAY, message, own[is_astray])


def _is_off_array(inset: np.ndarray, y: np.ndarray, pdk: Pdk) -> np.ndarray:
    """Whether each fibre misses the lattice that most lie on, or lies too far from the edge."""
    gratings = pdk.gratings
    pitch, row_pitch = to_nm(gratings.pitch_um), to_nm(gratings.row_pitch_um)
    reach = to_nm(pdk.die.margin_um) + EDGE_REACH_NM + (gratings.max_rows - 1) * row_pitch
    is_off = inset > reach
    if not is_off.all():
        is_off |= inset % row_pitch != _commonest(inset[~is_off] % row_pitch)
    is_off |= inset - inset[~is_off].min(initial=reach) >= gratings.max_rows * row_pitch
    for row in np.unique(inset):
        own = inset == row
        is_off[own] |= y[own] % pitch != _commonest(y[own] % pitch)
    return is_off


def check_pad_places(
    bonded: np.ndarray, nets: Shapes, die: db.Box, pdk: Pdk, found: Findings
) -> None:
    """The pads that are bonded must lie where the package reaches, and be whole."""
    pads, wanted = pdk.pads, bonded
    width, height, pitch = to_nm(pads.width_um), to_nm(pads.height_um), to_nm(pads.pitch_um)
    if pdk.package and (at := pdk.package.positions):
        xs = to_nm(at.first_pad_x_um) + _steps(at.pads_per_row, pads.pitch_um)
        places = np.array([(x, side * to_nm(at.pad_y_um)) for side in (1, -1) for x in xs])
        is_astray = _distances(bonded, places, die) > ROUNDING_NM
        found.everywhere(PAD_PLACE, f"{pdk.package.name} has no pad here", bonded[is_astray])
        wanted = places + np.array([die.center().x, die.center().y])
    elif not pads.inside_die:
        inset = np.minimum(die.top - bonded[:, 1], bonded[:, 1] - die.bottom)
        tiers = (pads.max_rows - 1) * (height + pitch - width) + height // 2
        is_astray = inset > to_nm(pdk.die.margin_um) + tiers + EDGE_REACH_NM // 2
        found.everywhere(PAD_PLACE, "no bond reaches so far from the edge", bonded[is_astray])
    boxes = pad_boxes(wanted, pdk)
    crowded = meeting(boxes, reach_nm=pitch - width - 1).first
    found.everywhere(
        PAD_PLACE, f"pads are closer than a pitch of {pads.pitch_um:g} µm", wanted[crowded]
    )
    message = f"a pad of {pads.width_um:g} × {pads.height_um:g} µm lacks metal here"
    found.everywhere(PAD_SIZE, message, centres(uncovered(boxes, nets)))


def check_clearance(pads: np.ndarray, gratings: Shapes, pdk: Pdk, found: Findings) -> None:
    """A fibre array's glass and glue need room that no bond or probe takes."""
    reach_nm = to_nm(pdk.gratings.pad_clearance_um)
    near = np.unique(meeting(pad_boxes(pads, pdk), gratings, reach_nm - ROUNDING_NM).first)
    found.everywhere(CLEARANCE, f"a grating is within {reach_nm / NM_PER_UM:g} µm", pads[near])


def pad_boxes(points: np.ndarray, pdk: Pdk) -> Shapes:
    box = db.Box(to_nm(pdk.pads.width_um), to_nm(pdk.pads.height_um))
    return place([(db.Polygon(box), points)])


def _steps(count: int, pitch_um: float) -> np.ndarray:
    return np.arange(count) * to_nm(pitch_um)


def _distances(points: np.ndarray, from_centre: np.ndarray, die: db.Box) -> np.ndarray:
    return KDTree(from_centre + np.array([die.center().x, die.center().y])).query(points)[0]


def _commonest(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[np.argmax(counts)])
