"""A relief on its base as one closed solid, in binary STL."""

import math
from pathlib import Path

import numpy as np

from hwflow.errors import InputError
from hwflow.masks.relief import Relief, note

MAX_PIXELS = 1500**2
"""At 400 bytes a pixel, the file then stays under 1 GB."""
INSET = 0.002
"""Share of a pixel by which each flat step is drawn in. With upright walls, two pixels that meet
at a corner would share an edge among four faces, which is not a solid."""
MIN_MILLIMETRE_PITCH_UM = 50
"""Printers that make pixels this large expect millimetres; two-photon printers expect µm."""
PIXELS_PER_STROKE, FRAME_STROKES = 40, 3
"""A stroke is the width of the key's groove."""
TRIANGLE = np.dtype([("normal", "<f4", 3), ("vertices", "<f4", (3, 3)), ("spare", "<u2")])


def write_stl(relief: Relief, path: Path, has_frame: bool = True) -> None:
    """The beam runs along +z. The base is the substrate if that is printed too."""
    if relief.heights_um.size > MAX_PIXELS:
        raise InputError(f"An STL holds at most {MAX_PIXELS:,} pixels. Use --format png.")
    plate = relief.plate
    is_printed = plate.substrate_um > 0 and plate.substrate_index == plate.index
    base_um = plate.substrate_um if is_printed else plate.wave_height_um
    unit_um = 1000 if relief.pitch_um >= MIN_MILLIMETRE_PITCH_UM else 1
    heights_um = _framed(relief) if has_frame else relief.heights_um
    frame_px = (len(heights_um) - len(relief.heights_um)) // 2
    top = _surface(heights_um + base_um, relief.pitch_um) / unit_um
    rim = np.concatenate([top[0, :-1], top[:-1, -1], top[-1, :0:-1], top[::-1, 0]])
    foot = rim * (1, 1, 0)
    centre = np.broadcast_to((top[0, 0] + top[-1, -1]) / 2 * (1, 1, 0), foot[1:].shape)
    header = note(
        plate=relief.number,
        pitch_um=relief.pitch_um,
        unit_um=unit_um,
        base_um=base_um,
        rim=frame_px,
    )
    count = 2 * (top.shape[0] - 1) * (top.shape[1] - 1) + 3 * len(centre)
    with path.open("wb") as file:
        file.write(header.encode().ljust(80) + count.to_bytes(4, "little"))
        for near, far in zip([foot, *top[:-1]], [rim, *top[1:]], strict=True):
            file.write(_triangles(near[:-1], near[1:], far[1:]))
            file.write(_triangles(near[:-1], far[1:], far[:-1]))
        file.write(_triangles(centre, foot[1:], foot[:-1]))


def _framed(relief: Relief) -> np.ndarray:
    """The heights in a frame as high as the top level, so that gaps are measured from its face.

    An L-shaped groove keys the top left corner. Pits along the bottom count the plate's number.
    """
    stroke = math.ceil(max(relief.heights_um.shape) / PIXELS_PER_STROKE)
    # A deep stack of small plates needs a wider frame for its pits.
    pits_px = (2 * relief.number + 1) * stroke
    width = max(FRAME_STROKES * stroke, math.ceil((pits_px - relief.heights_um.shape[1]) / 2))
    framed = np.pad(relief.heights_um, width, constant_values=relief.top_um)
    rows, columns = framed.shape
    framed[stroke : 2 * stroke, stroke : columns // 2] = 0
    framed[stroke : rows // 3, stroke : 2 * stroke] = 0
    for left in range(stroke, pits_px, 2 * stroke):
        framed[-2 * stroke : -stroke, left : left + stroke] = 0
    return framed


def _surface(heights: np.ndarray, pitch: float) -> np.ndarray:
    """A grid of points (y, x, 3), with four to each pixel."""
    axes = []
    for side in heights.shape:
        edges = (np.arange(side)[:, None] + np.array([INSET, 1 - INSET])).ravel()
        edges[[0, -1]] = 0, side
        axes.append(edges * pitch)
    y, x = np.meshgrid(*axes, indexing="ij")
    return np.stack([x, y, heights[::-1].repeat(2, 0).repeat(2, 1)], axis=-1)


def _triangles(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> bytes:
    records = np.zeros(len(first), TRIANGLE)
    normals = np.cross(second - first, third - first)
    records["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    records["vertices"] = np.stack([first, second, third], axis=1)
    return records.tobytes()
