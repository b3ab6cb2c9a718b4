"""Check the tables that a bench is set up from, by walking the beam through them."""

import math
from pathlib import Path

import numpy as np

from hwflow.data.table import read_table
from hwflow.design.fourier import FourierLayout
from hwflow.design.free_space import FreeSpace
from hwflow.errors import DesignCheckError, InputError, first_few

TOLERANCE_UM = 0.011
"""A spreadsheet may save only two decimals."""
_ADVICE = "Run hwflow export-masks again."


def check_assembly(path: Path, stack: FreeSpace) -> list[float]:
    """Set each part at its air gap, and see that every plane then lies where the design has it.

    Returns the air gaps that the design needs, in µm.
    """
    keys = ("air_gap_before_um", "thickness_um", "position_um")
    names, air_um, thickness_um, position_um = _columns(path, "part", *keys)
    plate, optics = stack.plate, stack.optics
    masks = [
        f"{'modulator' if plate.is_modulator else 'plate'} {n + 1}" for n in range(optics.layers)
    ]
    between = ["lens 1", *masks, "lens 2"] if optics.convolution else masks
    if names.tolist() != (wanted := ["input", *between, "camera"]):
        raise DesignCheckError(f"{path} must list {first_few(wanted)}, in that order. {_ADVICE}")
    is_mask = np.isin(names, masks)
    solid_um = is_mask * (plate.substrate_um + _relief_um(stack))
    _compare(path, names, "thickness_um", thickness_um, solid_um)
    faces_um = np.cumsum(air_um + solid_um) - solid_um
    planes_um = faces_um + is_mask * (plate.substrate_um + plate.plane_height_um)
    spans_um, needed_spans_um = np.diff(planes_um, prepend=0), np.array([0, *optics.gaps_um])
    if optics.convolution:
        # A plate in a converging beam moves its focus on by thickness × (1 − 1/index).
        slabs = (plate.substrate_um, plate.substrate_index), (plate.plane_height_um, plate.index)
        spans_um -= is_mask * sum(um * (1 - plate.ambient_index / index) for um, index in slabs)
        needed_spans_um = np.array([0, *np.repeat(optics.convolution.focal_lengths_um, 2)])
    needed_um = air_um + needed_spans_um - spans_um
    _compare(path, names, "air_gap_before_um", air_um, needed_um)
    _compare(path, names, "position_um", position_um, faces_um, len(names))
    return needed_um[1:].tolist()


def check_camera_regions(path: Path, stack: FreeSpace, classes: tuple[str, ...]) -> None:
    """Each region must cover the pixels that the electronics read, and name its own class."""
    keys = ("left_um", "right_um", "bottom_um", "top_um", "reading_side_um")
    meanings, *given_um = _columns(path, "meaning", *keys)
    (rows, columns), pitch_um, (top, left, height, width) = _read_pixels(stack)
    if len(meanings) != len(top):
        raise DesignCheckError(f"{path} lists {len(meanings)} regions, not {len(top)}. {_ADVICE}")
    left_um, top_um = pitch_um * (left - columns / 2), pitch_um * (rows / 2 - top)
    needed_um = left_um, left_um + pitch_um * width, top_um - pitch_um * height, top_um
    reading_um = pitch_um if stack.window else stack.reading_um
    names = [f"region {number}" for number in range(1, len(top) + 1)]
    for key, given, needed in zip(keys, given_um, [*needed_um, reading_um], strict=True):
        _compare(path, names, key, given, np.broadcast_to(needed, given.shape))
    for index, meaning in enumerate(meanings if stack.detectors is not None else []):
        number, is_negative = divmod(index, len(top) // stack.outputs)
        is_own = meaning.endswith(f"class {classes[number] if classes else number}".rstrip())
        if not is_own or meaning.startswith("against") != bool(is_negative):
            raise DesignCheckError(f"{path} calls {names[index]} '{meaning}'. {_ADVICE}")


def _relief_um(stack: FreeSpace) -> float:
    top_rad = (stack.depth_rad or math.tau) if stack.levels_rad is None else stack.levels_rad.max()
    return 0.0 if stack.plate.thin else top_rad / math.tau * stack.plate.wave_height_um


def _read_pixels(stack: FreeSpace) -> tuple[tuple[int, int], float, np.ndarray]:
    """The camera's shape and pitch, and the top, left, height and width of what is read of it."""
    shape, pitch_um = stack.optics.shape, stack.optics.pitch_um
    if stack.optics.convolution:
        layout = FourierLayout(stack.optics)
        shape, pitch_um = (layout.camera_side, layout.camera_side), layout.camera_pitch_um
        boxes = [(*corner, layout.tile_side, layout.tile_side) for corner in layout.tile_corners]
    elif stack.detectors is not None:
        boxes = [(top, left, side, side) for top, left, side in stack.detectors]
    else:
        window = stack.window or shape
        boxes = [(*np.subtract(shape, window) // 2, *window)]
    return shape, pitch_um, np.array(boxes).T


def _columns(path: Path, words: str, *numbers: str) -> list[np.ndarray]:
    if not path.is_file():
        raise DesignCheckError(f"{path} is missing. {_ADVICE}")
    try:
        table = read_table(path, (words, *numbers))
        values = table.numbers([table.column(key) for key in numbers])
        return [np.array(table.texts(table.column(words))), *values.T]
    except InputError as error:
        raise DesignCheckError(f"{error} {_ADVICE}") from None


def _compare(
    path: Path,
    names: np.ndarray | list[str],
    key: str,
    given_um: np.ndarray,
    needed_um: np.ndarray,
    roundings: int = 2,
) -> None:
    for row in np.flatnonzero(abs(given_um - needed_um) > roundings * TOLERANCE_UM)[:1]:
        raise DesignCheckError(
            f"{path} gives the {key} of {names[row]} as {given_um[row]:g}, and the design needs "
            f"{needed_um[row]:g}. {_ADVICE}"
        )
