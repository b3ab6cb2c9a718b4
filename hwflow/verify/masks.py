"""Rebuild the mask stack from every written mask file."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hwflow.config.optics import MAX_SIDE
from hwflow.design.free_space import FreeSpace
from hwflow.errors import DesignCheckError, InputError
from hwflow.masks.relief import reliefs
from hwflow.nn.relief import ReliefNet
from hwflow.verify.mask_files import read_mask_file


@dataclass(frozen=True, eq=False)
class MaskReadBack:
    free_space: FreeSpace
    """With the heights of whichever format strays furthest from the design."""
    metrics: dict[str, Any]

    def model(self, oversample: int, images: int) -> ReliefNet:
        """Images to outputs through the real relief, set up to see that many `images`."""
        finest = MAX_SIDE // max(self.free_space.optics.shape)
        return ReliefNet(self.free_space, min(oversample, finest), images)


def read_back_masks(
    folders: Iterable[Path], electronics: dict[str, Any], design: FreeSpace
) -> MaskReadBack:
    """Read masks.gds and the plate-N files in `folders`. `design` only says what to expect.

    Raises DesignCheckError if a file is damaged or a plate or a pixel is wrong.
    """
    formats: dict[str, list[Path]] = {}
    for folder in folders:
        for path in [*folder.glob("masks.gds"), *sorted(folder.glob("plate-*.*"))]:
            formats.setdefault(path.suffixes[0].lstrip("."), []).append(path)
    if not formats:
        raise InputError("There are no mask files to verify. Run hwflow export-masks first.")
    heights_um = {kind: _heights(paths, design) for kind, paths in formats.items()}
    errors_um = {kind: abs(read - design.heights_um).max() for kind, read in heights_um.items()}
    worst = max(errors_um, key=errors_um.__getitem__)
    return MaskReadBack(
        FreeSpace.from_files(electronics, heights_um[worst]),
        {"mask_formats": list(formats), "mask_height_error_um": float(errors_um[worst])},
    )


def _heights(paths: list[Path], design: FreeSpace) -> np.ndarray:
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
    return np.array([reading.heights_um for reading, _ in found])
