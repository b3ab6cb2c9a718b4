"""Check plates.json, from which an operator types in the scale and spacing of the plates."""

import json
import math
from pathlib import Path
from typing import Any

from hwflow.design.free_space import FreeSpace
from hwflow.errors import DesignCheckError
from hwflow.verify.mask_files import Reading

NOTED_PRECISION = 1e-9
"""The mask files note their values to ten digits."""


def check_plates_sheet(
    path: Path,
    design: FreeSpace,
    formats: dict[str, list[Reading]],
    air_gaps_um: list[float] | None,
) -> None:
    """Every value must be the design's or, where the design has none, that of the files.

    `air_gaps_um` are those of the checked assembly table. An export of format version 1 has none.
    """
    advice = "Run hwflow export-masks again."
    try:
        given = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise DesignCheckError(f"{path} cannot be read back: {error}. {advice}") from None
    needed = _needed(design, formats)
    if air_gaps_um is not None:
        needed["air_gaps_um"] = air_gaps_um
    if not isinstance(given, dict) or given.keys() != needed.keys():
        raise DesignCheckError(f"{path} must list just {', '.join(needed)}. {advice}")
    for key, value in needed.items():
        if not _is_same(given[key], value):
            raise DesignCheckError(
                f"{path} gives {key} as {json.dumps(given[key])}, and the plates need "
                f"{json.dumps(value)}. {advice}"
            )


def _needed(design: FreeSpace, formats: dict[str, list[Reading]]) -> dict[str, Any]:
    plate, levels_rad = design.plate, design.levels_rad
    levels_um = None if levels_rad is None else plate.height_um(levels_rad).tolist()
    readings = [reading for plates in formats.values() for reading in plates]
    needed = {
        "pitch_um": design.optics.pitch_um,
        "gaps_um": list(design.optics.gaps_um),
        "substrate_um": plate.substrate_um,
        "mirrored": any(reading.is_mirrored for reading in readings),
        "relief_depth_um": levels_um[-1]
        if levels_um
        else design.optics.relief_depth_um or plate.wave_height_um,
        "level_heights_um": levels_um,
    }
    if "dxf" in formats:
        etches = formats["dxf"][0].etches
        needed["dxf_layer_depths_um"] = {str(etch.layer): etch.depth_um for etch in etches}
    bitmaps = formats.get("png", []) + formats.get("tiff", [])
    if bitmaps and bitmaps[0].white_height_um is not None:
        needed["white_height_um"] = bitmaps[0].white_height_um
    return needed


def _is_same(given: Any, needed: Any) -> bool:
    if isinstance(needed, dict):
        has_keys = isinstance(given, dict) and given.keys() == needed.keys()
        return has_keys and all(_is_same(given[key], needed[key]) for key in needed)
    if isinstance(needed, list):
        has_length = isinstance(given, list) and len(given) == len(needed)
        return has_length and all(map(_is_same, given, needed))
    if needed is None or isinstance(needed, bool):
        return given is needed
    return type(given) in (int, float) and math.isclose(given, needed, rel_tol=NOTED_PRECISION)
