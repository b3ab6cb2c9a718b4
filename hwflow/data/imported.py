"""The matrix or the masks in a file made elsewhere, and the signs that it holds something else."""

import logging
import re
from pathlib import Path

import numpy as np

from hwflow.data.arrays import ARRAY_SUFFIXES, main_array, read_arrays, report_unused
from hwflow.data.images import IMAGE_SUFFIXES, grey_pixels
from hwflow.data.table import read_table
from hwflow.errors import InputError, first_few

_LEAST_RAD = 0.05
"""Masks below this do nothing to light, and every relief in metres is below it."""
_WILD_STEP_RAD = 6 * np.pi
_MOST_LAYERS = 16
_FRAMEWORK_SUFFIXES = (".pt", ".pth", ".ckpt", ".keras", ".pkl", ".joblib")
_HEIGHT_WORDS = re.compile("height|depth|thick", re.IGNORECASE)


def read_imported(file: Path) -> tuple[str, np.ndarray]:
    """The name and the values of a file's matrix or masks."""
    suffix = file.suffix.lower()
    if suffix in _FRAMEWORK_SUFFIXES:
        raise InputError(
            f"{file} is in its framework's own format, which may hold code and is never opened. "
            "Export a model as ONNX, or save a matrix or masks as NPY, NPZ, MAT or safetensors."
        )
    if suffix in ARRAY_SUFFIXES:
        return _without_bias(read_arrays(file), file)
    if suffix not in IMAGE_SUFFIXES:
        table = read_table(file)
        if table.header:
            logging.getLogger(__name__).info(f"Took {first_few(table.header)} for headings.")
        values = table.numbers(range(table.width), complex)
        return file.stem, values if values.imag.any() else values.real
    if (pixels := grey_pixels(file.read_bytes(), str(file))) is None:
        raise InputError(f"{file} is not a readable image.")
    if pixels.dtype.kind != "u":
        return file.stem, pixels
    # The grey after white would be one whole wave, as on a modulator.
    return "", pixels * (2 * np.pi / 256**pixels.itemsize)


def _without_bias(arrays: dict[str, np.ndarray], file: Path) -> tuple[str, np.ndarray]:
    name = main_array(arrays, file)
    values = arrays.pop(name)
    for other, array in arrays.items():
        is_bias = "bias" in other.lower() or (values.ndim == 2 and array.shape == values.shape[:1])
        if is_bias and array.dtype.kind in "iufc" and array.any():
            raise InputError(
                f"{file} holds {other} beside {name}, and a mesh adds no bias. Import "
                "numpy.column_stack([weights, bias]) and hold its last input at 1, or import the "
                "whole model as ONNX."
            )
    report_unused(list(arrays), file)
    return name, values


def check_radians(name: str, masks: np.ndarray, file: Path, wave_height_um: float) -> None:
    """Refuse masks that are likelier to be heights, degrees or greys, or to count layers last."""
    if not name or masks.dtype.kind not in "fiu" or not masks.size:
        return
    if masks.ndim == 3 and masks.shape[2] <= _MOST_LAYERS < min(masks.shape[:2]):
        raise InputError(
            f"{file} could be {masks.shape[0]} masks, or {masks.shape[2]} with the layers last. "
            "Save them as (layer, row, column)."
        )
    masks = masks.astype(float)
    largest, steps = np.abs(masks).max(), np.abs(np.diff(masks))
    as_heights = (
        f"For heights, multiply by 2π and divide by {wave_height_um:.6g} µm "
        f"({wave_height_um * 1e-6:.6g} m), the height of one wave in this process."
    )
    if 0 < largest < _LEAST_RAD:
        raise InputError(
            f"No value in {file} is above {largest:.3g}, so they could be heights in metres rather "
            f"than phases in radians. {as_heights} If they are radians, add 2π to them."
        )
    if _HEIGHT_WORDS.search(name) and not re.search("phase|rad", name, re.IGNORECASE):
        raise InputError(
            f"By its name, '{name}' could hold heights rather than phases in radians. {as_heights} "
            "Then, or if they are radians, put 'phase' in its name."
        )
    # An unwrapped phase may be large, but it is smooth.
    if steps.any() and np.median(steps[steps > 0]) > _WILD_STEP_RAD:
        raise InputError(
            f"The values in {file} reach {largest:.4g} and jump between pixels, so they could be "
            f"degrees, greys or heights rather than radians. Convert them. {as_heights} If they "
            "are radians, take them modulo 2π."
        )
