"""Image files as cameras and editors write them, and folders of them with a folder a class."""

import io
import logging
import struct
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from hwflow.config.data import Data
from hwflow.data.archives import read_members
from hwflow.data.arrays import PART_NAMES
from hwflow.data.dataset import Source
from hwflow.data.limits import MAX_IMAGE_PIXELS, MAX_VALUES, check_limit
from hwflow.data.samples import check_image_count, resized, white_level
from hwflow.errors import InputError, first_few

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif"),
    *(".jp2", ".pgm", ".ppm", ".pbm", ".pnm"),
    *(".heic", ".heif"),  # Unreadable, but listed so that the user hears of them.
)
WHITE = 65535
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "JPEG2000", "PPM")
"""Not all that Pillow opens: it hands EPS, which is a program, to Ghostscript."""
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, TypeError, RuntimeError, struct.error)
_LARGEST_KEPT, _COMMON_SHAPE = 128, (100, 100)

Place = tuple[str, ...]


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


def decode_image(content: bytes, settings: Data, name: str) -> np.ndarray | None:
    """Pixels from 0 to WHITE at the size that `settings` asks for, or None if it is damaged."""
    side = settings.image_size
    if (pixels := grey_pixels(content, name, 2 * (side or _LARGEST_KEPT))) is None:
        return None
    scaled = pixels.astype(np.float32) * np.float32(WHITE / white_level(pixels, settings, name))
    if side:
        return _fitted(scaled, (side, side))
    return _fitted(scaled, _COMMON_SHAPE if max(pixels.shape) > _LARGEST_KEPT else pixels.shape)


def read_image_folders(path: Path, settings: Data) -> Source:
    """A folder or archive of `class/image`, or of `train/class/image` beside `test/...`."""
    images: dict[Place, np.ndarray] = {}
    skipped, values = [], 0
    for place, content in read_members(path, IMAGE_SUFFIXES):
        if (image := decode_image(content, settings, "/".join(place))) is None:
            skipped.append(place)
            continue
        images[place], values = image, values + image.size
        check_limit(values, MAX_VALUES, f"{path} holds over {{}} pixels", "Lower data.image_size.")
    homes = _homes(sorted(images))
    if not any(part == "train" for part, _ in homes.values()):
        raise InputError(
            f"{path} holds {len(images):,} readable and {len(skipped):,} unreadable images, but "
            "data.source needs a folder for each class, as in cats/1.png and dogs/1.png."
        )
    shapes = {images[place].shape for place in homes}
    shape = shapes.pop() if len(shapes) == 1 else _COMMON_SHAPE
    check_image_count(len(homes), shape)

    members: dict[str, list[Place]] = defaultdict(list)
    for place, (part, _) in homes.items():
        members[part].append(place)
    parts = {
        part: (
            np.stack([_fitted(images.pop(place), shape) for place in places]),
            np.array([homes[place][1] for place in places]),
        )
        for part, places in members.items()
    }
    names = tuple("/".join(place) for place in sorted([*skipped, *images]))
    if names:
        logging.getLogger(__name__).warning(
            f"Left out {len(names):,} images that are unreadable or in no class's folder: "
            + first_few(names)
        )
    return Source(parts, skipped=names, white_level=WHITE)


def _homes(places: list[Place]) -> dict[Place, tuple[str, str]]:
    """The split and class of each image that has them, looking through wrapping folders."""
    depth = 0
    while len(folders := {place[depth] for place in places if len(place) > depth + 1}) == 1:
        depth += 1
    if "train" not in {PART_NAMES.get(folder.lower()) for folder in folders} or all(
        len(place) <= depth + 2 for place in places
    ):  # "train" may also be a class, beside "car" and "ship".
        return {place: ("train", place[depth]) for place in places if len(place) > depth + 1}
    return {
        place: (PART_NAMES[place[depth].lower()], place[depth + 1])
        for place in places
        if len(place) > depth + 2 and place[depth].lower() in PART_NAMES
    }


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


def _fitted(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    stretched = resized(image.astype(np.float32, copy=False), shape)
    return np.rint(np.minimum(stretched, WHITE)).astype(np.uint16)
