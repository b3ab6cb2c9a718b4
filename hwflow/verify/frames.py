"""The delays that a modulator makes of a written frame, from the process's account of it."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from hwflow.config.process import Modulator
from hwflow.data.table import read_table
from hwflow.design.free_space import FreeSpace
from hwflow.errors import DesignCheckError
from hwflow.masks.modulator import MOST_MISSED_WAVES, flatness_rad
from hwflow.masks.response import table_columns
from hwflow.verify.mask_files import Reading


def read_frames(paths: list[Path], device: Modulator, design: FreeSpace) -> list[Reading]:
    """The masks that these frames show. `design` says only how large they are and what to expect.

    Raises DesignCheckError if any pixel of the device under a mask has the wrong delay.
    """
    optics, readings = design.optics, []
    if len(paths) != optics.layers:
        raise DesignCheckError(f"There are {len(paths)} frames for {optics.layers} masks.")
    grouped = round(optics.pitch_um / device.pitch_um)
    rows, columns = optics.shape
    top, left = (device.rows - rows * grouped) // 2, (device.columns - columns * grouped) // 2
    for number, (path, wanted_rad) in enumerate(zip(paths, design.heights_rad, strict=True), 1):
        shown_rad = _delay_rad(_greys(path, device), device)
        shown_rad = shown_rad[top : top + rows * grouped, left : left + columns * grouped]
        shown_rad = shown_rad[:, :: -1 if number in device.mirrored_masks else 1]
        by_pixel = shown_rad.reshape(rows, grouped, columns, grouped)
        errors_rad = np.angle(np.exp(1j * (by_pixel - wanted_rad[:, None, :, None])))
        worst_waves = abs(errors_rad).max((1, 3)) / math.tau
        if len(wrong := np.argwhere(~(worst_waves <= MOST_MISSED_WAVES * 1.001))):
            row, column = wrong[0]
            raise DesignCheckError(
                f"{path} shows {len(wrong)} pixels of its mask at the wrong delay. That at row "
                f"{row}, column {column} is {worst_waves[row, column]:.3f} waves off. Export the "
                "masks again."
            )
        heights_um = design.plate.height_um(wanted_rad + errors_rad.mean((1, 3)))
        readings.append(Reading(number, grouped * device.pitch_um, heights_um, is_mirrored=False))
    return readings


def _greys(path: Path, device: Modulator) -> np.ndarray:
    try:
        with Image.open(path) as image:
            greys = np.asarray(image)
    except (OSError, ValueError, SyntaxError) as error:
        raise DesignCheckError(f"{path} cannot be read back: {error}") from None
    if greys.shape != (device.rows, device.columns) or greys.max() >= 2**device.bits:
        raise DesignCheckError(
            f"{path} is no grey frame of {device.columns} × {device.rows} pixels and "
            f"{device.bits} bits, as the modulator takes. Export the masks again."
        )
    return greys


def _delay_rad(greys: np.ndarray, device: Modulator) -> np.ndarray:
    """The device's own unevenness is the negative of its flatness map."""
    if device.table:
        table = read_table(device.table, ("phase_rad",))
        measured = table.numbers(table_columns(table, "phase_rad"))
        known, phase_rad = measured[measured[:, 0].argsort()].T
        delay_rad = np.interp(greys, known, phase_rad - phase_rad.min(), np.nan, np.nan)
        rises = phase_rad[-1] > phase_rad[0]
    else:
        wave, rises = device.two_pi_grey or 2**device.bits, device.delay_rises_with_grey
        least_delay_grey = 0 if rises else min(math.ceil(wave), 2**device.bits) - 1
        delay_rad = (1 if rises else -1) * math.tau * (greys - float(least_delay_grey)) / wave
    return delay_rad - (1 if rises else -1) * flatness_rad(device)
