"""Folders and archives of images, with a folder a class."""

import hashlib
import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
import PIL

from hwflow.config.data import Data
from hwflow.data.archives import read_members
from hwflow.data.cache import cached_arrays
from hwflow.data.class_folders import Place, find_homes
from hwflow.data.dataset import PART_NAMES, Source
from hwflow.data.images import COMMON_SHAPE, IMAGE_SUFFIXES, WHITE, decode_image, fitted
from hwflow.data.limits import MAX_VALUES, check_limit
from hwflow.data.samples import check_image_count
from hwflow.errors import InputError, first_few

_READER_VERSION = 2
"""Raise it whenever the same files would give other arrays, so that cached ones are dropped."""


def read_image_folders(path: Path, settings: Data) -> Source:
    """A folder or archive of `class/image`, or of `train/class/image` beside `test/...`."""
    subject = f"{path.resolve()} {settings.image_size} {settings.white_level}"
    version = f"{_digest(path)} {settings.class_folders}"
    arrays = cached_arrays(subject, version, lambda: _decode(path, settings))
    if skipped := tuple(arrays["skipped"].tolist()):
        logging.getLogger(__name__).warning(
            f"Left out {len(skipped):,} images that are unreadable or in no class's folder: "
            + first_few(skipped)
        )
    parts = {
        part: (arrays[part], arrays[f"{part}_labels"])
        for part in sorted(arrays.keys() & PART_NAMES.values())
    }
    return Source(parts, skipped, white_level=WHITE)


def _digest(path: Path) -> str:
    """Of the files' contents, which are far quicker to read than to decode."""
    digest = hashlib.sha256(f"{_READER_VERSION} {PIL.__version__}".encode())
    if path.is_file():
        with path.open("rb") as archive:
            return hashlib.file_digest(archive, lambda: digest).hexdigest()
    for place, content in read_members(path, IMAGE_SUFFIXES):
        digest.update(ascii((place, len(content))).encode() + content)
    return digest.hexdigest()


def _decode(path: Path, settings: Data) -> dict[str, np.ndarray]:
    """Each split's images and labels, and the names of the files that were left out."""
    images: dict[Place, np.ndarray] = {}
    unreadable, values = [], 0
    for place, content in read_members(path, IMAGE_SUFFIXES):
        if (image := decode_image(content, settings, "/".join(place))) is None:
            unreadable.append(place)
            continue
        images[place], values = image, values + image.size
        check_limit(values, MAX_VALUES, f"{path} holds over {{}} pixels", "Lower data.image_size.")
    homes = find_homes(sorted(images), settings, path)
    if not any(part == "train" for part, _ in homes.values()):
        raise InputError(
            f"{path} holds {len(images):,} readable and {len(unreadable):,} unreadable images, but "
            "data.source needs a folder for each class, as in cats/1.png or train/cats/1.png."
        )
    shapes = {images[place].shape for place in homes}
    shape = shapes.pop() if len(shapes) == 1 else COMMON_SHAPE
    check_image_count(len(homes), shape)

    members: dict[str, list[Place]] = defaultdict(list)
    for place, (part, _) in homes.items():
        members[part].append(place)
    arrays = {}
    for part, places in members.items():
        arrays[part] = np.stack([fitted(images.pop(place), shape) for place in places])
        arrays[f"{part}_labels"] = np.array([homes[place][1] for place in places])
    skipped = ["/".join(place) for place in sorted([*unreadable, *images])]
    return arrays | {"skipped": np.array(skipped, str)}
