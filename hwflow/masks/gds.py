"""masks.gds, with the photomasks of every plate, and masks.csv, the sheet of etch depths."""

import csv
import math
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import gdstk
import numpy as np

from hwflow.config.optics import MaskExport
from hwflow.design.free_space import FreeSpace
from hwflow.errors import InputError
from hwflow.masks.dies import DICING_LAYER, OPAQUE_LAYER, Die
from hwflow.masks.polygons import polygons
from hwflow.masks.relief import Relief, note, reliefs

NOTES_LAYER = 0
"""Holds each aperture's outline and the texts that describe it. It is not to be made."""
# The frame round an aperture, in strokes: the width of a mark's arm.
MARGIN, MARK_ARM, MARK_STEP, LETTER = 24, 4, 12, 9


@dataclass(frozen=True, eq=False)
class Mask:
    """Pixels that are all etched by one depth."""

    layer: int
    etched: np.ndarray
    depth_um: float


@dataclass(frozen=True)
class Frame:
    """An aperture with its lower left corner at the origin, and the margin for its marks."""

    pitch_um: float
    width_um: float
    height_um: float
    stroke_um: float
    marks_um: float
    """The width that the marks and the label take."""

    @property
    def aperture(self) -> complex:
        return complex(self.width_um, self.height_um)

    @property
    def corners(self) -> tuple[complex, complex]:
        margin = MARGIN * self.stroke_um * (1 + 1j)
        room = complex(max(self.width_um, self.marks_um), self.height_um)
        return -margin, room + margin


def level_masks(relief: Relief) -> list[Mask]:
    """A mask a level, from the untouched surface down."""
    level, depths_um = relief.levels()
    downwards = enumerate(reversed(range(len(depths_um))), 1)
    return [Mask(layer, level == index, depths_um[index]) for layer, index in downwards]


def binary_masks(relief: Relief) -> list[Mask]:
    """Mask k etches 1/2ᵏ of a wave. An etch removes delay, so it takes a level's zero bits."""
    level, depths_um = relief.levels()
    bits = [len(depths_um) >> k for k in range(1, len(depths_um).bit_length())]
    return [Mask(k, level & bit == 0, depths_um[-1 - bit]) for k, bit in enumerate(bits, 1)]


def layout_notes(relief: Relief, masks: list[Mask], tone: str, mirror: bool) -> list[str]:
    """The texts from which a plate's heights can be rebuilt."""
    depths = [note(layer=mask.layer, depth_um=mask.depth_um) for mask in masks]
    return [relief.note(top_um=relief.top_um, tone=tone, mirror=mirror), *depths]


def write_mask_set(free_space: FreeSpace, settings: MaskExport, folder: Path) -> dict[str, object]:
    """Write masks.gds and masks.csv in `folder`, and return their metrics."""
    plates = reliefs(free_space)
    is_binary = _is_binary(plates[0], settings)
    tone = settings.tone if is_binary else "etch"
    frame, grid_um = _frame(plates[0])
    die = Die.around(frame.aperture, frame.corners, 1000 * settings.die_mm, settings.dicing_lane_um)
    places = die.places(len(plates), grid_um)
    writer = gdstk.GdsWriter(
        folder / "masks.gds", "hwflow", precision=grid_um * 1e-6, timestamp=datetime(2000, 1, 1)
    )
    top, sheet = gdstk.Cell("MASKS"), []
    for relief, place in zip(plates, places, strict=True):
        masks = binary_masks(relief) if is_binary else level_masks(relief)
        plate = gdstk.Cell(f"PLATE_{relief.number}")
        plate.add(gdstk.rectangle(0j, frame.aperture, NOTES_LAYER), *die.shapes(grid_um))
        for text in [*layout_notes(relief, masks, tone, settings.mirror), die.note()]:
            plate.add(gdstk.Label(text, frame.aperture / 2, layer=NOTES_LAYER))
        for mask in masks:
            name = f"{plate.name}_MASK_{mask.layer}"
            # Each cell is written and freed at once: a large mask has millions of polygons.
            cell = gdstk.Cell(name)
            drawn = polygons(mask.etched == (tone == "etch"), frame.pitch_um)
            cell.add(*(gdstk.Polygon(points, mask.layer) for points in drawn))
            if is_binary or mask is masks[-1]:
                others = len(masks) - 1 if is_binary else 0
                cell.add(*_marks(frame, relief.number, mask.layer, others, tone, grid_um))
            writer.write(cell)
            plate.add(gdstk.Reference(name))  # type: ignore[arg-type]
            sheet.append(_sheet_row(relief.number, name, mask, tone, settings.mirror))
        writer.write(plate)
        turn = {"rotation": math.pi, "x_reflection": True} if settings.mirror else {}
        top.add(gdstk.Reference(plate.name, place, **turn))  # type: ignore[arg-type]
    writer.write(top).close()
    with (folder / "masks.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([sheet[0].keys(), *(row.values() for row in sheet)])
    return {
        "mask_scheme": "binary" if is_binary else "levels",
        "masks": len(sheet),
        "die_side_mm": die.side_um / 1000,
        "opaque_layer": f"{OPAQUE_LAYER}/0",
        "dicing_layer": f"{DICING_LAYER}/0",
    }


def _is_binary(relief: Relief, settings: MaskExport) -> bool:
    count = len(relief.levels()[1])
    can_be = relief.has_even_levels and count.bit_count() == 1
    if settings.scheme == "binary" and not can_be:
        raise InputError(
            f"Binary masks make 2, 4, 8, ... evenly spaced levels, and not this design's {count}. "
            "Change quantize.levels, or set masks.scheme to levels."
        )
    return can_be and settings.scheme != "levels"


def _frame(relief: Relief) -> tuple[Frame, float]:
    """The frame, and the database unit: 1 nm, or 0.1 nm for a pitch that needs it."""
    grid_um = 1e-3 if math.isclose(relief.pitch_um, round(relief.pitch_um, 3)) else 1e-4
    pitch_um = round(relief.pitch_um / grid_um) * grid_um
    rows, columns = relief.heights_um.shape
    stroke_um = pitch_um * math.ceil(max(columns / 200, 2 / pitch_um))
    marks_um = MARK_STEP * stroke_um * (1 + len(relief.levels()[1]).bit_length())
    return Frame(pitch_um, columns * pitch_um, rows * pitch_um, stroke_um, marks_um), grid_um


def _marks(
    frame: Frame, plate: int, layer: int, others: int, tone: str, grid_um: float
) -> list[gdstk.Polygon]:
    """A label under the aperture, and alignment marks above and below it.

    The first mask etches a cross for each of the `others`, which has four squares to fit round it.
    """
    stroke = frame.stroke_um
    is_first = layer == 1 or not others
    stations = range(max(others, 1)) if is_first else [layer - 2]
    centres = [
        complex((MARK_ARM + MARK_STEP * station) * stroke, y)
        for station in stations
        for y in (frame.height_um + 7 * stroke, -7 * stroke)
    ]
    cross = [(-MARK_ARM - 1j, MARK_ARM + 1j), (-1 - MARK_ARM * 1j, 1 + MARK_ARM * 1j)]
    squares = [((2 + 2j) * 1j**turn, MARK_ARM * (1 + 1j) * 1j**turn) for turn in range(4)]
    shapes = [
        gdstk.rectangle(centre + low * stroke, centre + high * stroke)
        for centre in centres
        for low, high in (cross if is_first else squares)
    ]
    # Each mask adds its number to the label, so the plate shows which etches it has had.
    label = f"P{plate:<2} {layer if others else ''}" if is_first else f"{layer:>{layer + 4}}"
    shapes += gdstk.text(label, LETTER * stroke, complex(0, -23 * stroke))
    if tone == "etch":
        return gdstk.boolean(shapes, [], "or", grid_um, layer)
    shapes.append(gdstk.rectangle(0j, frame.aperture))
    return gdstk.boolean(gdstk.rectangle(*frame.corners), shapes, "not", grid_um, layer)


def _sheet_row(plate: int, cell: str, mask: Mask, tone: str, mirror: bool) -> dict[str, object]:
    return {
        "plate": plate,
        "order": mask.layer,
        "cell": cell,
        "layer": f"{mask.layer}/0",
        "etch_depth_um": f"{mask.depth_um:.6f}",
        "polygons_are": "etched" if tone == "etch" else "protected",
        "right_reading_from": "the substrate's back" if mirror else "the relief's side",
    }
