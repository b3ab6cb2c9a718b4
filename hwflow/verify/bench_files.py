"""Check the tables that a bench is set up from, by walking the beam through them."""

from pathlib import Path

import numpy as np

from hwflow.data.table import read_table
from hwflow.design.free_space import FreeSpace
from hwflow.errors import DesignCheckError, InputError

TOLERANCE_UM = 0.011
"""A spreadsheet may save only two decimals."""
_ADVICE = "Run hwflow export-masks again."


def check_assembly(path: Path, stack: FreeSpace) -> list[float]:
    """Set each part at its air gap, and see that every plane then lies where the design has it.

    Returns the air gaps that the design needs, in µm.
    """
    names, air_um, thickness_um, position_um = _columns(
        path, "part", "air_gap_before_um", "thickness_um", "position_um"
    )
    plate, layers = stack.plate, stack.optics.layers
    numbers = [name.rpartition(" ")[2] for name in names]
    if numbers != ["input", *map(str, range(1, layers + 1)), "camera"]:
        raise DesignCheckError(f"{path} must list the input, {layers} masks and the camera. {_ADVICE}")
    top_rad = 2 * np.pi if stack.levels_rad is None else stack.levels_rad.max()
    plate_um = plate.substrate_um + (0 if plate.thin else top_rad / (2 * np.pi) * plate.wave_height_um)
    is_mask = np.array([name.isdigit() for name in numbers])
    _compare(path, names, "thickness_um", thickness_um, plate_um * is_mask)
    faces_um = np.cumsum(air_um + plate_um * is_mask) - plate_um * is_mask
    planes_um = faces_um + is_mask * (plate.substrate_um + plate.plane_height_um)
    needed_um = air_um - np.diff(planes_um, prepend=0) + (0, *stack.optics.gaps_um)
    _compare(path, names, "air_gap_before_um", air_um, needed_um)
    _compare(path, names, "position_um", position_um, faces_um, len(names))
    return needed_um[1:].tolist()


def check_camera_regions(path: Path, stack: FreeSpace, classes: tuple[str, ...]) -> None:
    """Each region must cover the pixels that the electronics read, and name its own class."""
    keys = ("left_um", "right_um", "bottom_um", "top_um", "reading_side_um")
    meanings, *given_um = _columns(path, "meaning", *keys)
    (rows, columns), pitch_um = stack.optics.shape, stack.optics.pitch_um
    if stack.detectors is None:
        top, left, height, width = np.array([[0], [0], [rows], [columns]])
    else:
        top, left, height = stack.detectors.T
        width = height
    if len(meanings) != len(top):
        raise DesignCheckError(f"{path} lists {len(meanings)} regions, not {len(top)}. {_ADVICE}")
    left_um, top_um = pitch_um * (left - columns / 2), pitch_um * (rows / 2 - top)
    needed_um = left_um, left_um + pitch_um * width, top_um - pitch_um * height, top_um
    names = [f"region {number}" for number in range(1, len(top) + 1)]
    for key, given, needed in zip(keys, given_um, [*needed_um, stack.reading_um], strict=True):
        _compare(path, names, key, given, np.broadcast_to(needed, given.shape))
    for index, meaning in enumerate(meanings if stack.detectors is not None else []):
        number, is_negative = divmod(index, len(top) // stack.outputs)
        is_own = meaning.endswith(f"class {classes[number] if classes else number}".rstrip())
        if not is_own or meaning.startswith("against") != bool(is_negative):
            raise DesignCheckError(f"{path} calls {names[index]} '{meaning}'. {_ADVICE}")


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
            f"{path} gives {names[row]} a {key} of {given_um[row]:g}, and the design needs "
            f"{needed_um[row]:g}. {_ADVICE}"
        )
