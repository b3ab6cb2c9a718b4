"""Image files as cameras and editors write them."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from hwflow.config.data import Data
from hwflow.data.limits import MAX_IMAGE_PIXELS, check_limit
from hwflow.data.samples import resized, white_level
from hwflow.errors import InputError

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif"),
    *(".jp2", ".pgm", ".ppm", ".pbm", ".pnm"),
    *(".heic", ".heif"),  # Unreadable, but listed so that the user hears of them.
)
WHITE = 65535
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "JPEG2000", "PPM")
"""Not all that Pillow opens: it hands EPS, which is a program, to Ghostscript."""
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, TypeError, RuntimeError, struct.error)
_LARGEST_KEPT, COMMON_SHAPE = 128, (100, 100)


def grey_pixels(content: bytes, name: str, least_side: int | None = None) -> np.ndarray | None:
    """Upright grey pixels at their stored depth, or None if the file is damaged.

    Given `least_side`, a much larger JPEG comes out smaller, which is several times faster.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(content), formats=_FORMATS)
            what = f"{name} has {{}} pixels"
            check_limit(image.width * image.height, MAX_IMAGE_PIXELS, what, "Shrink it.")
            if least_side:
                image.draft(None, (least_side, least_side))
            return _as_grey(ImageOps.exif_transpose(image))
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"{name} has over {MAX_IMAGE_PIXELS:,} pixels. Shrink it.") from None
    except _DAMAGE:
        return None


def count_pages(content: bytes, name: str) -> int:
    """The images in one file, of which a TIFF may hold many."""
    with _opened(content, name) as image:
        return getattr(image, "n_frames", 1)


def grey_pages(content: bytes, name: str) -> Iterator[np.ndarray]:
    """Each of them in grey at its stored depth, as the sensor had it, and never turned upright."""
    with _opened(content, name) as image:
        check_limit(
            image.width * image.height, MAX_IMAGE_PIXELS, f"{name} has {{}} pixels", "Crop it."
        )
        yield from map(_as_grey, ImageSequence.Iterator(image))


@contextmanager
def _opened(content: bytes, name: str) -> Iterator[Image.Image]:
    try:
        yield Image.open(io.BytesIO(content), formats=_FORMATS)
    except InputError:
        raise
    except (*_DAMAGE, Image.DecompressionBombError):
        raise InputError(f"{name} is damaged, or is no image. Save it as PNG or TIFF.") from None


def decode_image(content: bytes, settings: Data, name: str) -> np.ndarray | None:
    """Pixels from 0 to WHITE at the size that `settings` asks for, or None if it is damaged."""
    side = settings.image_size
    if (pixels := grey_pixels(content, name, 2 * (side or _LARGEST_KEPT))) is None:
        return None
    scaled = pixels.astype(np.float32) * np.float32(WHITE / white_level(pixels, settings, name))
    if side:
        return fitted(scaled, (side, side))
    return fitted(scaled, COMMON_SHAPE if max(pixels.shape) > _LARGEST_KEPT else pixels.shape)


def _as_grey(image: Image.Image) -> np.ndarray:
    """Deep pixels keep their depth. What is transparent is white, as a viewer shows it."""
    if image.mode == "F":
        return np.asarray(image)
    if image.mode.startswith("I"):
        pixels = np.asarray(image)
        return pixels.astype(np.uint16) if 0 <= pixels.min() <= pixels.max() <= WHITE else pixels
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("L"))


def fitted(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Pixels from 0 to WHITE, stretched to `shape`."""
    if image.dtype == np.uint16 and image.shape == shape:
        return image
    stretched = resized(image.astype(np.float32, copy=False), shape)
    return np.rint(np.minimum(stretched, WHITE)).astype(np.uint16)
