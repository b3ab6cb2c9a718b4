"""Heights from a written mask file alone. Nothing here is shared with the writers."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import klayout.db as kdb
import numpy as np
from PIL import Image

from hwflow.data.table import read_table
from hwflow.errors import DesignCheckError

TIFF_DESCRIPTION = 270
NOTES = kdb.LayerInfo(0, 0)
PARTIAL = 0.01
"""A pixel may be short of empty or full by this share, from rounding to the file's grid."""


class Etch(NamedTuple):
    """One layer of a layout, and how it is to be made."""

    plate: int
    layer: int
    depth_um: float
    is_etched: bool
    """False if its polygons are protected instead."""
    is_mirrored: bool

    def __str__(self) -> str:
        return (
            f"plate {self.plate}, layer {self.layer}, {self.depth_um:.6f} µm deep "
            f"{'in' if self.is_etched else 'outside'} its polygons"
            f"{', mirrored' if self.is_mirrored else ''}"
        )


@dataclass(frozen=True, eq=False)
class Reading:
    plate: int
    pitch_um: float
    heights_um: np.ndarray
    """As seen facing the relief."""
    is_mirrored: bool
    """Whether the file itself shows it from behind."""
    etches: tuple[Etch, ...] = ()
    white_height_um: float | None = None
    """Of a bitmap whose greys are proportional to height."""


def read_mask_file(path: Path) -> list[Reading]:
    """The plates in a mask file that hwflow wrote, each with its heights and its pitch in µm.

    Args:
        path: A GDS, DXF, STL, PNG or TIFF file.

    Example:
        >>> from pathlib import Path
        >>> from hwflow.verify.mask_files import read_mask_file
        >>> plates = read_mask_file(Path("runs/digits/export-gds/masks.gds"))  # doctest: +SKIP
    """
    _require(path)
    readers = {".gds": _read_layout, ".dxf": _read_layout, ".stl": _read_solid}
    try:
        return readers.get(path.suffix, _read_bitmap)(path)
    except KeyError as error:
        raise DesignCheckError(f"{path} has lost its note of {error}.") from None
    except (OSError, RuntimeError, ValueError, IndexError, SyntaxError) as error:
        raise DesignCheckError(f"{path} cannot be read back: {error}") from None


def read_sheet(path: Path) -> list[Etch]:
    """The etches that masks.csv asks for."""
    _require(path)
    table = read_table(path, ("etch_depth_um",))
    numbers = table.numbers(map(table.column, ("plate", "order", "etch_depth_um"))).tolist()
    tones, sides = (
        table.texts(table.column(key)) for key in ("polygons_are", "right_reading_from")
    )
    return [
        Etch(int(plate), int(layer), depth_um, tone == "etched", "back" in side)
        for (plate, layer, depth_um), tone, side in zip(numbers, tones, sides, strict=True)
    ]


def _require(path: Path) -> None:
    if not path.is_file():
        raise DesignCheckError(f"{path} is missing. Export the masks again.")


def _parse(note: str) -> dict[str, str]:
    return dict(word.split("=") for word in note.split()[1:])


def _reading(note: dict[str, str], pitch_um: float, as_drawn_um: np.ndarray) -> Reading:
    is_mirrored = note.get("mirror") == "1"
    heights_um = as_drawn_um[:, :: -1 if is_mirrored else 1].copy()
    return Reading(int(note["plate"]), pitch_um, heights_um, is_mirrored)


def _read_bitmap(path: Path) -> list[Reading]:
    with Image.open(path) as image:
        text = image.info.get("Description") or image.getexif().get(TIFF_DESCRIPTION, "")
        greys = np.asarray(image)
    if greys.ndim != 2:
        raise ValueError("it is in colour")
    note = _parse(text)
    known, heights_um = (np.array(note[key].split(","), float) for key in ("greys", "heights_um"))
    reading = _reading(note, float(note["pitch_um"]), np.interp(greys, known, heights_um))
    if known.tolist() in ([0, 255], [0, 65535]) and heights_um[0] == 0:
        reading = replace(reading, white_height_um=float(heights_um[1]))
    return [reading]


def _read_layout(path: Path) -> list[Reading]:
    layout, options = kdb.Layout(), kdb.LoadLayoutOptions()
    options.dxf_polyline_mode = 2  # closed polylines are polygons
    layout.read(str(path), options)
    if (top := layout.top_cell()) is None:
        raise ValueError("it holds no cell")
    outlines = kdb.Region(top.begin_shapes_rec(layout.layer(NOTES)))
    return [_read_plate(top, outline.bbox()) for outline in outlines.each()]


def _read_plate(top: kdb.Cell, aperture: kdb.Box) -> Reading:
    layout = top.layout()
    texts = kdb.Texts(top.begin_shapes_rec(layout.layer(NOTES)))
    notes = [_parse(text.string) for text in texts.each() if aperture.contains(text.position())]
    plate = {key: value for note in notes for key, value in note.items()}
    shape = int(plate["rows"]), int(plate["columns"])
    tone_and_side = plate["tone"] == "etch", plate["mirror"] == "1"
    etches = tuple(
        Etch(int(plate["plate"]), int(note["layer"]), float(note["depth_um"]), *tone_and_side)
        for note in notes
        if "layer" in note
    )
    heights_um = np.full(shape, float(plate["top_um"]))
    for etch in etches:
        shapes = top.begin_shapes_rec_overlapping(layout.layer(etch.layer, 0), aperture)
        covered = _coverage(kdb.Region(shapes), aperture, shape)
        for row, column in np.argwhere(abs(abs(covered - 0.5) - 0.5) > PARTIAL)[:1]:
            raise ValueError(
                f"on plate {etch.plate}, layer {etch.layer} covers "
                f"{covered[row, column]:.0%} of the pixel at row {row}, column {column}"
            )
        heights_um -= etch.depth_um * ((covered > 0.5) == etch.is_etched)
    if "die_um" in plate:
        _check_die(top, aperture, plate)
    pitch_um = aperture.width() * layout.dbu / shape[1]
    return replace(_reading(plate, pitch_um, heights_um), etches=etches)


def _check_die(top: kdb.Cell, aperture: kdb.Box, note: dict[str, str]) -> None:
    """The coat must cover the die but for its aperture, and the saw must go right round it."""
    layout = top.layout()
    side, lane = (round(float(note[key]) / layout.dbu) for key in ("die_um", "lane_um"))
    die = aperture.enlarged((side - aperture.width()) // 2, (side - aperture.height()) // 2)
    with_lanes = die.enlarged(lane, lane)
    for name, wanted in (
        ("opaque", kdb.Region(die) - kdb.Region(aperture)),
        ("dicing", kdb.Region(with_lanes) - kdb.Region(die)),
    ):
        layer = layout.layer(int(note[f"{name}_layer"]), 0)
        drawn = kdb.Region(top.begin_shapes_rec(layer)) & kdb.Region(with_lanes)
        # An odd aperture puts the die's edge half a unit off the grid.
        if not (wrong := (drawn ^ wanted).sized(-1)).is_empty():
            place = wrong.bbox().center().to_dtype(layout.dbu)
            raise ValueError(
                f"on plate {note['plate']}, the {name} layer is wrong near "
                f"({place.x:g}, {place.y:g}) µm"
            )


def _coverage(region: kdb.Region, box: kdb.Box, shape: tuple[int, int]) -> np.ndarray:
    """The share of each pixel that polygons cover, row 0 at the top."""
    pixel = kdb.Vector(round(box.width() / shape[1]), round(box.height() / shape[0]))
    areas = np.array(region.rasterize(box.p1, pixel, shape[1], shape[0]))
    return areas[::-1] / (pixel.x * pixel.y)


def _read_solid(path: Path) -> list[Reading]:
    data = path.read_bytes()
    note = _parse(data[:80].decode("ascii"))
    record = np.dtype([("normal", "V12"), ("corners", "<f4", (3, 3)), ("attribute", "V2")])
    corners = np.frombuffer(data, record, int.from_bytes(data[80:84], "little"), 84)["corners"]
    if not _is_closed(corners):
        raise ValueError("its surface is not closed")
    pitch_um, unit_um = float(note["pitch_um"]), float(note["unit_um"])
    flat = corners[np.ptp(corners[:, :, 2], axis=1) == 0].astype(float) * unit_um
    x, y = flat[:, :, 0] / pitch_um, flat[:, :, 1] / pitch_um
    upward_area = (x * np.roll(y, -1, 1) - y * np.roll(x, -1, 1)).sum(1) / 2
    is_step = upward_area > 0.25
    heights_um = np.full((round(y.max()), round(x.max())), np.nan)
    rows, columns = (values[is_step].mean(1).astype(int) for values in (y, x))
    heights_um[rows, columns] = flat[is_step, 0, 2] - float(note["base_um"])
    if np.isnan(heights_um).any():
        raise ValueError(f"{np.isnan(heights_um).sum()} of its pixels have no flat top")
    pitch_um, facing_um = x.max() * pitch_um / heights_um.shape[1], heights_um[::-1]
    if rim := int(note.get("rim", 0)):
        _check_key(facing_um, rim, int(note["plate"]))
        facing_um = facing_um[rim:-rim, rim:-rim]
    return [_reading(note, pitch_um, facing_um)]


def _check_key(facing_um: np.ndarray, rim: int, plate: int) -> None:
    """The frame must have one groove round the top left corner, and a pit for each plate so far."""
    is_sunk = facing_um < facing_um[0, 0] / 2
    is_sunk[rim:-rim, rim:-rim] = False
    rows, columns = is_sunk.shape
    pits = np.diff(is_sunk[-rim:].any(0), prepend=False).sum() // 2
    is_sunk[-rim:] = False
    has_both_arms = is_sunk[:rim].any(0).sum() > 1 and is_sunk[:, :rim].any(1).sum() > 1
    if not has_both_arms or is_sunk[rows // 2 :].any() or is_sunk[:, columns // 2 :].any():
        raise ValueError("its frame has no key at the top left")
    if pits != plate:
        raise ValueError(f"its frame has {pits} pits, and it is plate {plate}")


def _is_closed(corners: np.ndarray) -> bool:
    """Whether every edge is also walked the other way, going by a hash of its two ends."""
    mixers = np.random.default_rng(0).integers(2**64, size=4, dtype=np.uint64) | np.uint64(1)
    starts = corners.view(np.uint32) @ mixers[:3]
    starts ^= starts >> np.uint64(32)
    ends = np.roll(starts, -1, 1)
    there, back = starts * mixers[3] + ends, ends * mixers[3] + starts
    return np.array_equal(np.sort(there, axis=None), np.sort(back, axis=None))
