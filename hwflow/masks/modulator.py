"""Whole frames for a spatial light modulator, which its own software shows as they are."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from hwflow.config.process import Modulator
from hwflow.data.images import grey_pixels
from hwflow.errors import InputError
from hwflow.masks.relief import Relief
from hwflow.masks.response import modulator_response

MOST_MISSED_WAVES = 1 / 32


def write_frame(relief: Relief, device: Modulator, folder: Path) -> Path:
    """Write `plate-n.frame.bmp`, or a 16-bit PNG for a device of over 8 bits.

    The mask lies in the middle. Round it, a chequerboard of half a wave turns light aside.
    """
    if relief.depth_um:
        raise InputError(
            "A modulator's frames wrap at one wave, and these masks' trained heights do "
            "not. Use a process of solid plates, or one wavelength and no relief_depth_um."
        )
    grouped = round(relief.pitch_um / device.pitch_um)
    mask_rad = relief.plate.phase_rad(relief.heights_um).repeat(grouped, 0).repeat(grouped, 1)
    if relief.number in device.mirrored_masks:
        mask_rad = mask_rad[:, ::-1]
    wanted_rad = math.pi * (np.indices((device.rows, device.columns)).sum(0) % 2)
    rows, columns = mask_rad.shape
    top, left = (device.rows - rows) // 2, (device.columns - columns) // 2
    wanted_rad[top : top + rows, left : left + columns] = mask_rad
    greys, delays_rad = _response(relief, device)
    rising = 1 if delays_rad[-1] > delays_rad[0] else -1
    wanted_rad = (wanted_rad + rising * flatness_rad(device)) % math.tau
    chosen = _nearest_on_circle(wanted_rad, delays_rad)
    missed_waves = abs(((delays_rad[chosen] - wanted_rad) / math.tau + 0.5) % 1 - 0.5)
    if (worst := missed_waves[top : top + rows, left : left + columns].max()) > MOST_MISSED_WAVES:
        raise InputError(
            f"The modulator misses a delay by {worst:.3f} waves: its greys span "
            f"{np.ptp(delays_rad) / math.tau:.3f} waves. Check the process's modulator.table or "
            "two_pi_grey, or choose levels that it reaches with quantize.heights_um."
        )
    suffix, depth = ("bmp", np.uint8) if device.bits <= 8 else ("png", np.uint16)
    path = folder / f"plate-{relief.number}.frame.{suffix}"
    Image.fromarray(greys[chosen].astype(depth)).save(path)
    return path


def flatness_rad(device: Modulator) -> np.ndarray:
    """The maker's correction for each of the device's pixels, from 0 to 2π as its greys rise."""
    shape, path = (device.rows, device.columns), device.flatness_map
    if path is None:
        return np.zeros(shape)
    if not path.is_file():
        raise InputError(f"There is no file {path}, which modulator.flatness_map names.")
    greys = grey_pixels(path.read_bytes(), str(path))
    if greys is None or greys.dtype.kind != "u":
        raise InputError(f"{path} must be an image of 8 or 16 bits, such as the maker's BMP.")
    if greys.shape != shape:
        raise InputError(
            f"{path} has {greys.shape[0]} rows and {greys.shape[1]} columns, and the modulator "
            f"{shape[0]} and {shape[1]}."
        )
    # A map for a device of 10 or 12 bits comes in a file of 16.
    bits = 8 if greys.dtype == np.uint8 else device.bits if greys.max() < 2**device.bits else 16
    return greys * (math.tau / 2**bits)


def _response(relief: Relief, device: Modulator) -> tuple[np.ndarray, np.ndarray]:
    """Every grey that may be shown, and its delay above the least."""
    count = 2**device.bits
    if device.table is None:
        greys = np.arange(min(count, math.ceil(device.two_pi_grey or count)))
        rising_rad = math.tau * greys / (device.two_pi_grey or count)
        return greys, rising_rad if device.delay_rises_with_grey else rising_rad[-1] - rising_rad
    measured = modulator_response(relief, device.table)
    if measured.greys[-1] >= count:
        raise InputError(f"{device.table} has greys above {count - 1}. Raise modulator.bits.")
    greys = np.arange(measured.greys[0], measured.greys[-1] + 1)
    return greys, relief.plate.phase_rad(np.interp(greys, measured.greys, measured.heights_um))


def _nearest_on_circle(wanted_rad: np.ndarray, delays_rad: np.ndarray) -> np.ndarray:
    """The index of the nearest delay within the first wave, where 2π is 0 again."""
    order = np.argsort(delays_rad)
    order = order[delays_rad[order] < math.tau]
    rising_rad = np.append(delays_rad[order], math.tau)
    nearest = np.searchsorted((rising_rad[1:] + rising_rad[:-1]) / 2, wanted_rad)
    return order[nearest % len(order)]
