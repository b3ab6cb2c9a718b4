"""Design rules, by KLayout's checks, run once for each distinct neighbourhood of shapes."""

import klayout.db as db
import numpy as np
import shapely

from hwflow.config.pdk import Pdk
from hwflow.verify.faults import NM_PER_UM, Check, Findings, Rule, to_nm
from hwflow.verify.geometry.edges import facing_closely
from hwflow.verify.geometry.gds import Drawing
from hwflow.verify.geometry.grouping import Groups, distinct, fingerprint
from hwflow.verify.geometry.pairs import meeting, uncovered
from hwflow.verify.geometry.shapes import Shapes
from hwflow.verify.layout.devices import ROUNDING_NM, Devices, DeviceType, Silicon

ANGLE_LIMIT_DEG = 80
"""Edges that meet at this angle or more are a corner, not a sliver. SiEPIC's deck has the same."""
GRID, DIE = Rule(Check.RULE, "grid"), Rule(Check.RULE, "die outline")
OUTLINE, PAD_OVER_GUIDE = Rule(Check.RULE, "device outline"), Rule(Check.RULE, "pad over guide")


def check_rules(
    drawing: Drawing,
    layers: dict[str, Shapes],
    nets: Shapes,
    silicon: Silicon,
    devices: Devices,
    pdk: Pdk,
    found: Findings,
) -> None:
    """The rules that hold for a core as for a whole chip. `nets` is the metal, merged."""
    # A foundry's cell follows the foundry's own rules, and has been compared with its source.
    black_boxes = [
        role for role in DeviceType if role.key in dict(pdk.devices) and role.of(pdk).gds
    ]
    is_waived = np.isin(devices.role[silicon.owner], black_boxes)
    waived = np.hstack([np.zeros(len(silicon.guides), bool), is_waived])
    for name, shapes, skipped in (
        ("silicon", silicon.guides + silicon.parts, waived),
        ("heater", layers["heater"], None),
        ("metal", nets, None),
        ("opening", layers["pad_opening"], None),
    ):
        width_um, space_um = (getattr(pdk.rules, f"{name}_{key}_um") for key in ("width", "space"))
        check_width_and_space(name, shapes, (width_um, space_um), found, skipped)
    gratings = devices.extents[devices.role == DeviceType.GRATING]
    _check_apart("metal over grating", nets, gratings, "it blocks the fibre", found)
    for name in ("text", "grating_etch"):
        message = f"layers.{name} lies on it"
        _check_apart("etched guide", layers[name], silicon.guides, message, found)
    _check_outlines(silicon, devices, found)
    _check_grid(drawing, found)


def _check_outlines(silicon: Silicon, devices: Devices, found: Findings) -> None:
    """A foundry may fill all of its cell's outline, so nothing else may lie inside it."""
    guides = meeting(silicon.guides, devices.extents)
    inside = guides.shared_centre(silicon.guides)[guides.shared_area() > 0]
    found.everywhere(OUTLINE, "a guide runs inside the outline of a device", inside)
    others = meeting(devices.extents)
    inside = others.shared_centre(devices.extents)[others.shared_area() > 0]
    found.everywhere(OUTLINE, "the outlines of two devices overlap", inside)


def check_pads(
    pads: Shapes, openings: Shapes, silicon: Silicon, devices: Devices, found: Findings
) -> None:
    """Bonding presses a pad into the oxide, and cracks any guide or device beneath it."""
    unnamed = np.setdiff1d(np.arange(len(openings)), meeting(openings, pads).first)
    bonded = pads + openings[unnamed]
    over = np.unique(meeting(bonded, silicon.guides + devices.extents).first)
    found.everywhere(
        PAD_OVER_GUIDE, "bonding would crush what lies beneath", bonded.centres()[over]
    )


def check_width_and_space(
    name: str,
    shapes: Shapes,
    limits_um: tuple[float, float],
    found: Findings,
    waived: np.ndarray | None = None,
) -> None:
    """Check the merged layer against its least (width, space), but for within `waived` shapes."""
    checked = _suspects(shapes, limits_um) if waived is None else np.flatnonzero(~waived)
    if not len(checked):
        return
    pairs = meeting(shapes, reach_nm=to_nm(max(limits_um)))
    shape, neighbour = np.hstack([[pairs.first, pairs.second], [pairs.second, pairs.first]])
    offset = shapes.at[neighbour] - shapes.at[shape]
    surroundings = fingerprint(shapes.outline)
    np.add.at(surroundings, shape, fingerprint(shapes.outline[neighbour], *offset.T))
    examples, case = distinct(surroundings[checked])
    around, copies = Groups(shape), Groups(case)
    places: dict[str, list[np.ndarray]] = {"width": [], "space": []}
    for number, example in enumerate(checked[examples]):
        own, others = shapes[example[None]], shapes[neighbour[around[example]]]
        for measure, points in _violations(own, others, limits_um).items():
            moves = shapes.at[checked[copies[number]]] - shapes.at[example]
            places[measure].append((moves[:, None] + points).reshape(-1, 2))
    for (measure, spots), limit_um in zip(places.items(), limits_um, strict=True):
        if spots:
            rule, message = Rule(Check.RULE, f"{name} {measure}"), f"under {limit_um:g} µm"
            found.everywhere(rule, message, np.unique(np.vstack(spots), axis=0))


def _suspects(shapes: Shapes, limits_um: tuple[float, float]) -> np.ndarray:
    """The shapes that may break a rule. On a layer of rectilinear ones, most are cleared at once.

    Every trace has an outline of its own, so no check of one would serve for another.
    """
    if not all(outline.polygon.is_rectilinear() for outline in shapes.outlines):
        return np.arange(len(shapes))
    edges, owner = shapes.edges()
    return np.unique(owner[facing_closely(edges, *map(to_nm, limits_um))])


def _violations(
    shape: Shapes, others: Shapes, limits_um: tuple[float, float]
) -> dict[str, np.ndarray]:
    """The middle of each place where `shape` is too narrow, or too near itself or `others`."""
    # Curves are rounded to the grid, so a feature drawn at the limit may measure just under it.
    outlines = (shape.outlines[k] for k in (*shape.outline, *others.outline))
    slack_nm = 0 if all(each.polygon.is_rectilinear() for each in outlines) else ROUNDING_NM
    own = shape.region()
    width_nm, space_nm = (to_nm(limit) - slack_nm for limit in limits_um)
    window = db.Region(own.bbox().enlarged(2 * max(width_nm, space_nm)))
    merged = (own + others.region()) & window
    # KLayout's space check is these two together, and takes ten times as long on curves.
    notches = merged.notch_check(space_nm, ignore_angle=ANGLE_LIMIT_DEG)
    checks = {
        "width": merged.width_check(width_nm, ignore_angle=ANGLE_LIMIT_DEG),
        "space": notches + merged.isolated_check(space_nm, ignore_angle=ANGLE_LIMIT_DEG),
    }
    spots = {
        measure: pairs.polygons(1).interacting(own)
        for measure, pairs in checks.items()
        if not pairs.is_empty()
    }
    return {measure: centres(region) for measure, region in spots.items() if not region.is_empty()}


def centres(region: db.Region) -> np.ndarray:
    """The middle of the box round each connected part."""
    points = (polygon.bbox().center() for polygon in region.each_merged())
    return np.array([(point.x, point.y) for point in points], int).reshape(-1, 2)


def _check_apart(rule: str, first: Shapes, second: Shapes, message: str, found: Findings) -> None:
    """No shape of `first` may touch one of `second`."""
    found.everywhere(Rule(Check.RULE, rule), message, meeting(first, second).shared_centre(first))


def check_overlaps(contacts: db.Region, pdk: Pdk, found: Findings) -> None:
    """Metal must cover enough of a heater."""
    overlap_um = pdk.rules.overlap_um
    thin = contacts.width_check(to_nm(overlap_um), ignore_angle=ANGLE_LIMIT_DEG).polygons(1)
    message = f"metal covers less than {overlap_um:g} µm of a heater"
    found.everywhere(Rule(Check.RULE, "metal–heater overlap"), message, centres(thin))


def check_openings(openings: Shapes, nets: Shapes, found: Findings) -> None:
    """Metal must cover all of a pad's opening."""
    bare = centres(uncovered(openings, nets))
    found.everywhere(Rule(Check.RULE, "pad opening"), "it is not covered by metal", bare)


def _check_grid(drawing: Drawing, found: Findings) -> None:
    """GDS coordinates are whole nanometres, so only a placement can leave the grid."""
    for placed in drawing.placements:
        if placed.turn.is_complex():
            message = f"'{placed.cell.name}' is magnified or turned by other than 90°"
            found.everywhere(GRID, message, placed.offsets)


def check_die(
    outlines: db.Region, layers: dict[str, Shapes], pdk: Pdk, found: Findings
) -> db.Box | None:
    """The outline: one rectangle, no larger than the package allows, with everything inside it."""
    if outlines.merged().count() != 1 or not outlines.merged().is_box():
        found.add(DIE, "layer {}/{} must hold one rectangle".format(*pdk.layers.floorplan))
        return None
    die, limit = outlines.bbox(), pdk.die
    width_mm, height_mm = die.width() / NM_PER_UM**2, die.height() / NM_PER_UM**2
    if width_mm > limit.max_width_mm + 1e-9 or height_mm > limit.max_height_mm + 1e-9:
        message = (
            f"the die is {width_mm:g} × {height_mm:g} mm, and die.max_width_mm × die.max_height_mm "
            f"is {limit.max_width_mm:g} × {limit.max_height_mm:g}"
        )
        found.add(DIE, message, (die.right, die.top))
    inside = shapely.box(die.left, die.bottom, die.right, die.top)
    for name, shapes in layers.items():
        low, high = shapes.bounds[:, :2], shapes.bounds[:, 2:]
        strays = shapes[np.any((low < inside.bounds[:2]) | (high > inside.bounds[2:]), axis=1)]
        if len(strays):
            outside = centres(strays.region() - outlines)
            found.everywhere(DIE, f"{name} lies outside the die", outside)
    return die
