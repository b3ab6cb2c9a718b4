"""The tables that a bench is set up from: the gaps between its parts, and the camera's regions."""

import csv
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from hwflow.config.optics import MaskFormat
from hwflow.design.bench_layout import camera_grid, parts, regions
from hwflow.design.free_space import FreeSpace
from hwflow.masks.drawing import write_drawing

ASSEMBLY_TABLE, ASSEMBLY_DRAWING, CAMERA_TABLE = "assembly.csv", "assembly.svg", "camera.csv"
BENCH_FILES = (ASSEMBLY_TABLE, ASSEMBLY_DRAWING, CAMERA_TABLE)
_DECIMALS = 4
_HOW = {
    "input": "The display, or its image. All positions count from here.",
    "plate": "Flat back to the source, relief to the camera.",
    "modulator": "Gaps are those of the unfolded path.",
    "lens": "Gaps run to its principal planes.",
    "camera": "Gaps run to the sensor itself, behind its window.",
}

Row = dict[str, object]


def as_mounted(stack: FreeSpace, formats: tuple[MaskFormat, ...]) -> FreeSpace:
    """The stack that is built from such files: on modulators in air, if there are no others."""
    if set(formats) != {"slm"} or stack.plate.is_modulator:
        return stack
    return replace(stack, plate=stack.plate.as_modulator())


def write_bench_files(stack: FreeSpace, classes: tuple[str, ...], folder: Path) -> None:
    """Write the `BENCH_FILES` in `folder`."""
    tables = {ASSEMBLY_TABLE: assembly_rows(stack), CAMERA_TABLE: camera_rows(stack, classes)}
    for name, rows in tables.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    write_drawing(stack, classes, folder / ASSEMBLY_DRAWING)


def assembly_rows(stack: FreeSpace) -> list[Row]:
    """A row for each part, along the beam. `position_um` is that of its first face."""
    listed = parts(stack)
    ends_um = accumulate(part.air_before_um + part.thickness_um for part in listed)
    return [
        {
            "part": part.name,
            "air_gap_before_um": round(part.air_before_um, _DECIMALS),
            "thickness_um": round(part.thickness_um, _DECIMALS),
            "position_um": round(end_um - part.thickness_um, _DECIMALS),
            "aperture_width_um": round(part.width_um, _DECIMALS),
            "aperture_height_um": round(part.height_um, _DECIMALS),
            "focal_length_um": part.focal_um,
            "iris_diameter_um": part.iris_um,
            "mounting": _HOW[part.kind],
        }
        for part, end_um in zip(listed, ends_um, strict=True)
    ]


def camera_rows(stack: FreeSpace, classes: tuple[str, ...]) -> list[Row]:
    """A row for each region, in µm from the axis, with x right and y up as seen from the camera."""
    grid, rows = camera_grid(stack), list[Row]()
    for number, region in enumerate(regions(stack, classes), 1):
        left_um = (region.left - grid.columns / 2) * grid.pitch_um
        top_um = (grid.rows / 2 - region.top) * grid.pitch_um
        width_um, height_um = region.columns * grid.pitch_um, region.rows * grid.pitch_um
        lengths_um = {
            "left_um": left_um,
            "right_um": left_um + width_um,
            "bottom_um": top_um - height_um,
            "top_um": top_um,
            "reading_side_um": width_um / region.readings_across,
        }
        rounded = {key: round(length_um, _DECIMALS) for key, length_um in lengths_um.items()}
        rows.append({"region": number, "meaning": region.meaning, **rounded})
    return rows
