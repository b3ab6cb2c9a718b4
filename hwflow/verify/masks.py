"""Rebuild the mask stack from every written mask file."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from hwflow.config.optics import MAX_SIDE
from hwflow.config.process import Modulator
from hwflow.design.free_space import FreeSpace
from hwflow.errors import DesignCheckError
from hwflow.masks.assembly import ASSEMBLY_TABLE, CAMERA_TABLE
from hwflow.masks.relief import reliefs
from hwflow.nn.window import made_model
from hwflow.verify.bench_files import check_assembly, check_camera_regions
from hwflow.verify.frames import read_frames
from hwflow.verify.mask_files import Reading, read_mask_file, read_sheet
from hwflow.verify.plates_sheet import check_plates_sheet

DEPTH_TOLERANCE_UM = 1e-4
"""A spreadsheet may save fewer decimals than were written."""


@dataclass(frozen=True, eq=False)
class MaskReadBack:
    free_space: FreeSpace
    """With the heights of whichever format strays furthest from the design. A modulator's files
    stand for a modulator, whatever plates the design was made for."""
    metrics: dict[str, Any]

    def model(self, oversample: int, images: int) -> nn.Module:
        """Images to outputs through the real relief, set up to see that many `images`."""
        optics = self.free_space.optics
        # Behind lenses it is the camera that is sampled, and not the mask.
        finest = oversample if optics.convolution else MAX_SIDE // max(optics.shape)
        return made_model(self.free_space, min(oversample, finest), images)


def read_back_masks(
    paths: Iterable[Path],
    stack: FreeSpace,
    design: FreeSpace,
    device: Modulator | None = None,
    classes: tuple[str, ...] | None = (),
) -> MaskReadBack:
    """Put the masks in `paths` into `stack`. `design` only says what to expect.

    `device` is the modulator that any frames are for. `classes` are those that the camera's table
    names, and None for an export of format version 1, which has no tables for the bench.

    Raises DesignCheckError if a file is missing or damaged, or if a plate, a pixel or a value in
    the sheets beside them is wrong.
    """
    formats: dict[str, list[Path]] = {}
    for path in paths:
        formats.setdefault(path.suffixes[0].lstrip("."), []).append(path)
    readings = {
        kind: _read_frames(files, design, device)
        if kind == "frame"
        else _read_plates(files, design)
        for kind, files in formats.items()
    }
    if exported := {kind: plates for kind, plates in readings.items() if kind != "gds"}:
        folder = formats[next(iter(exported))][0].parent
        air_gaps_um = None
        if classes is not None:
            on_modulators = exported.keys() == {"slm"}
            mounted = (
                replace(design, plate=design.plate.as_modulator()) if on_modulators else design
            )
            air_gaps_um = check_assembly(folder / ASSEMBLY_TABLE, mounted)
            check_camera_regions(folder / CAMERA_TABLE, design, classes)
        check_plates_sheet(folder / "plates.json", design, exported, air_gaps_um)
    heights_um = {
        kind: np.array([plate.heights_um for plate in plates]) for kind, plates in readings.items()
    }
    errors_um = {kind: abs(read - design.heights_um).max() for kind, read in heights_um.items()}
    worst = max(errors_um, key=errors_um.__getitem__)
    if "slm" in formats and not stack.plate.is_modulator:
        plate, *others = (each.as_modulator() for each in (stack.plate, *stack.other_plates))
        worst, stack = "slm", replace(stack, plate=plate, other_plates=tuple(others))
    return MaskReadBack(
        stack.with_heights(heights_um[worst]),
        {
            "mask_formats": list(formats),
            "readback_format": worst,
            "mask_height_error_um": float(max(errors_um.values())),
        },
    )


def _read_frames(paths: list[Path], design: FreeSpace, device: Modulator | None) -> list[Reading]:
    if device is None:
        raise DesignCheckError(
            f"{paths[0]} is a modulator's frame, and the flow's process describes no modulator."
        )
    return read_frames(paths, device, design)


def _read_plates(paths: list[Path], design: FreeSpace) -> list[Reading]:
    """One format's plates, each checked against the design's."""
    optics, expected_um = design.optics, design.heights_um
    found = [(reading, path) for path in paths for reading in read_mask_file(path)]
    found.sort(key=lambda pair: pair[0].plate)
    if (numbers := [reading.plate for reading, _ in found]) != list(range(1, optics.layers + 1)):
        raise DesignCheckError(
            f"{paths[0]} and its like hold plates {numbers}, and the design has {optics.layers}."
        )
    tolerance_um = reliefs(design)[0].tolerance_um
    for (reading, path), wanted_um in zip(found, expected_um, strict=True):
        shape, pitch_um = reading.heights_um.shape, reading.pitch_um
        if shape != optics.shape or not math.isclose(pitch_um, optics.pitch_um, rel_tol=1e-3):
            raise DesignCheckError(
                f"{path}: plate {reading.plate} has {shape} pixels of {pitch_um:g} µm, and the "
                f"design {optics.shape} of {optics.pitch_um:g} µm."
            )
        if len(wrong := np.argwhere(abs(reading.heights_um - wanted_um) > tolerance_um * 1.001)):
            row, column = wrong[0]
            raise DesignCheckError(
                f"{path}: plate {reading.plate} has {len(wrong)} pixels at the wrong height. That "
                f"at row {row}, column {column} is {reading.heights_um[row, column]:.4f} µm, not "
                f"{wanted_um[row, column]:.4f} µm. Export the masks again."
            )
    readings = [reading for reading, _ in found]
    if paths[0].suffix == ".gds":
        _check_sheet(paths[0].with_suffix(".csv"), readings)
    return readings


def _check_sheet(path: Path, readings: list[Reading]) -> None:
    """The maker goes by the sheet, so it must ask for the etches that gave these heights."""
    listed = read_sheet(path)
    drawn = sorted(etch for reading in readings for etch in reading.etches)
    if len(listed) != len(drawn):
        raise DesignCheckError(f"{path} lists {len(listed)} masks, and the GDS has {len(drawn)}.")
    for asked, needed in zip(sorted(listed), drawn, strict=True):
        is_as_deep = abs(asked.depth_um - needed.depth_um) <= DEPTH_TOLERANCE_UM
        if not is_as_deep or asked._replace(depth_um=needed.depth_um) != needed:
            raise DesignCheckError(
                f"{path} asks for {asked}, and the GDS is drawn for {needed}. "
                "Run hwflow export-gds again."
            )
