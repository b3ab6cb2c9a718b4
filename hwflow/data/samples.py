"""Bring stored samples to the one form that networks take."""

import numpy as np
from PIL import Image

from hwflow.config.data import Data
from hwflow.data.limits import MAX_VALUES, check_limit
from hwflow.errors import InputError

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R 601, as Pillow's convert("L").


def as_samples(stored: np.ndarray, settings: Data, origin: str) -> np.ndarray:
    """float32 rows of features, or grey images from 0 to 1 at `data.image_size`."""
    if stored.dtype.kind not in "buif" or not 2 <= stored.ndim <= 4 or not stored.size:
        raise InputError(
            f"{origin} must hold real numbers shaped (samples, features), (samples, rows, columns) "
            f"or (samples, rows, columns, colours), not {stored.dtype} shaped {stored.shape}."
        )
    with np.errstate(over="ignore"):
        samples = stored.astype(np.float32)
    if stored.dtype.kind == "f" and not np.isfinite(samples).all():
        first = np.argwhere(~np.isfinite(samples))[0, 0]
        raise InputError(f"Sample {first} of {origin} holds a NaN or an infinity. Remove it.")
    if stored.ndim == 2:
        return samples
    samples /= white_level(stored, settings, origin)
    images = _grey(samples, origin) if stored.ndim == 4 else samples
    if side := settings.image_size:
        check_image_count(len(images), (side, side))
        return np.stack([resized(image, (side, side)) for image in images])
    return images


def white_level(pixels: np.ndarray, settings: Data, origin: str) -> float:
    """The stored value that becomes 1, having checked that no pixel is past black or white."""
    usual = 1 if pixels.dtype.kind in "bf" else 65535 if pixels.dtype.str[1:] == "u2" else 255
    white, lowest, highest = settings.white_level or usual, pixels.min(), pixels.max()
    if pixels.itemsize == 1:
        # The level of a deep camera says nothing of 8-bit files among its own.
        white = min(white, usual)
    if not 0 <= lowest <= highest <= white * (1 + 1e-6):
        raise InputError(
            f"The pixels of {origin} run from {lowest:g} to {highest:g}, not from 0 to {white:g}. "
            "Black must be 0; set data.white_level to the value of white."
        )
    return white


def check_image_count(count: int, shape: tuple[int, ...]) -> None:
    """Refuse more images of this shape than fit in memory."""
    what = f"{count:,} images of {shape[0]} × {shape[1]} make {{}} pixels"
    check_limit(count * shape[0] * shape[1], MAX_VALUES, what, "Lower data.image_size.")


def resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A float32 image stretched to (rows, columns), averaging over the pixels that it merges."""
    if image.shape == shape:
        return image
    size = (shape[1], shape[0])
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR))


def _grey(images: np.ndarray, origin: str) -> np.ndarray:
    if images.shape[-1] not in (1, 3):
        images = np.moveaxis(images, 1, -1)
    if images.shape[-1] not in (1, 3):
        raise InputError(f"The images of {origin} must have 1 or 3 colours, first or last.")
    return images[..., 0] if images.shape[-1] == 1 else np.minimum(images @ _LUMA, 1)
