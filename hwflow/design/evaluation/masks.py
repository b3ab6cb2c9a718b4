"""Images through a stack of masks to its outputs, in NumPy."""

import math

import numpy as np

from hwflow.config.optics import Optics
from hwflow.design.free_space import DARK, FreeSpace, input_zoom
from hwflow.design.propagation import kernel_spectrum
from hwflow.design.slices import slice_delay_rad, sliced_gaps, slices_needed


def stack_outputs(stack: FreeSpace, images: np.ndarray) -> np.ndarray:
    """The class scores, or the values that go on to a mesh, by `design.free_space.FORMULAS`."""
    entering = _illuminated(images, stack.optics)
    # Wavelengths do not interfere.
    pixels = np.mean([_pixel_powers(lit, entering) for lit in stack.by_wavelength], axis=0)
    if stack.detectors is None:
        reading = _summed(pixels, stack.optics.binning).reshape(len(images), -1) + DARK
        reading = np.sqrt(reading) if stack.optics.response == "sqrt" else reading
    else:
        seen = [pixels[:, y : y + side, x : x + side].sum((1, 2)) for y, x, side in stack.detectors]
        reading = np.column_stack(seen) + DARK
    if stack.readout == "differential":
        positive, negative = reading[:, 0::2], reading[:, 1::2]
        return stack.weight * (positive - negative) / (positive + negative)
    relative = reading / reading.mean(1, keepdims=True)
    if stack.readout == "hybrid":
        return (relative - 1) @ stack.weight.T + stack.bias
    return stack.weight * relative + (stack.bias if stack.readout == "pooled" else 0)


def transformed_samples(stack: FreeSpace) -> int:
    """About how many samples of padded planes one image sends through an FFT and back."""
    oversample, slices = _sampling(stack)
    padded = 4 * math.prod(stack.optics.shape) * oversample**2
    return padded * (1 + stack.optics.layers * slices) * len(stack.optics.wavelengths_um)


def _sampling(stack: FreeSpace) -> tuple[int, int]:
    """The samples along a pixel's side, and the slices of a relief, that it is scored with."""
    is_sliced = stack.relief_oversample or stack.trains_in_slices
    oversample = stack.relief_oversample or stack.optics.oversample
    return oversample, slices_needed(stack) if is_sliced else 1


def _pixel_powers(stack: FreeSpace, entering: np.ndarray) -> np.ndarray:
    """The mean intensity over each pixel of the detector plane."""
    (oversample, slices), optics = _sampling(stack), stack.optics

    def subdivided(plane: np.ndarray) -> np.ndarray:
        return plane.repeat(oversample, -1).repeat(oversample, -2).astype(np.complex64)

    field = subdivided(entering)
    rows, columns = field.shape[1:]
    grid = (rows, columns), optics.wavelength_um, optics.pitch_um / oversample
    for gap, screen in zip(
        sliced_gaps(stack, slices), [None, *_screens(stack, slices)], strict=True
    ):
        spectrum = kernel_spectrum(*grid, gap).astype(np.complex64)
        waves = np.fft.fft2(field if screen is None else field * subdivided(screen), spectrum.shape)
        field = np.fft.ifft2(waves * spectrum)[:, :rows, :columns]
    return _summed(np.abs(field) ** 2, oversample) / oversample**2


def _screens(stack: FreeSpace, slices: int) -> np.ndarray:
    """The transmission of each slice of each relief in turn."""
    plate, full_rad = stack.plate, slice_delay_rad(stack, slices)
    delay_rad = stack.heights_rad[:, None]
    if slices > 1:
        delay_rad = (delay_rad - full_rad * np.arange(slices)[:, None, None]).clip(0, full_rad)
    nepers_per_rad = plate.extinction and plate.extinction / (plate.index - plate.ambient_index)
    passed = np.exp((1j - nepers_per_rad) * delay_rad)
    return (1 + plate.fill_factor * (passed - 1)).reshape(-1, *stack.optics.shape)


def _illuminated(images: np.ndarray, optics: Optics) -> np.ndarray:
    """The input field: each image resized, encoded and centred in every tile, dark around it."""
    if optics.normalize_contrast:
        spread, mean = images.std((1, 2), keepdims=True), images.mean((1, 2), keepdims=True)
        images = (0.5 + 0.25 * (images - mean) / (spread + 1e-6)).clip(0, 1)
    zoom = input_zoom(optics, images.shape[1:])
    down, across = (_resampling(side, max(1, round(side * zoom))) for side in images.shape[1:])
    grey = down @ images @ across.T
    field = np.exp(1j * optics.phase_range_rad * grey) if optics.encoding == "phase" else grey
    tiles = optics.input_tiles
    tile = _centred(field, *(side // tiles for side in optics.shape))
    return _centred(np.tile(tile, (1, tiles, tiles)), *optics.shape)


def _resampling(old: int, new: int) -> np.ndarray:
    """(new, old) weights of linear interpolation, widened to average where pixels are merged."""
    step = old / new
    distance = np.abs((np.arange(new)[:, None] + 0.5) * step - (np.arange(old) + 0.5))
    weights = (1 - distance / max(step, 1)).clip(min=0)
    return weights / weights.sum(1, keepdims=True)


def _centred(field: np.ndarray, rows: int, columns: int) -> np.ndarray:
    tall, wide = rows - field.shape[1], columns - field.shape[2]
    return np.pad(field, [(0, 0), (tall // 2, tall - tall // 2), (wide // 2, wide - wide // 2)])


def _summed(planes: np.ndarray, side: int) -> np.ndarray:
    """Over squares of `side` samples."""
    count, rows, columns = planes.shape
    return planes.reshape(count, rows // side, side, columns // side, side).sum((2, 4))
