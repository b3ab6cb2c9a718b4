"""Read a source whose targets are numbers, images or fields."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hwflow.config.data import Data
from hwflow.data.arrays import ARRAY_SUFFIXES, read_one_array
from hwflow.data.beams import modes_and_spots
from hwflow.data.dataset import Source
from hwflow.data.features import read_table_of_numbers
from hwflow.data.images import IMAGE_SUFFIXES, grey_pixels
from hwflow.data.limits import MAX_FILE_BYTES, check_limit
from hwflow.data.samples import white_level
from hwflow.errors import InputError

PLANE_WAVE = (1, 1)
"""The shape of a hologram's one input, which is one white pixel."""


def hermite_gauss_source(settings: Data) -> Source:
    """The modes that `data.hermite_gauss` describes, and a spot for each."""
    return Source({"train": modes_and_spots(settings.hermite_gauss)})


def diabetes_source() -> Source:
    """scikit-learn's ten measurements of 442 patients, and their disease's progress in a year."""
    from sklearn.datasets import load_diabetes

    table = load_diabetes(scaled=False)
    parts = {"train": (table.data, table.target)}
    return Source(parts, columns=tuple(table.feature_names), target_names=("progression",))


def read_lone_file(path: Path, settings: Data) -> Source:
    """A table of numbers, or one image for a hologram to draw from a plane wave."""
    is_image = path.name.lower().endswith(IMAGE_SUFFIXES)
    if settings.target == "numbers" and not is_image:
        return read_table_of_numbers(path, settings)
    if settings.target != "images" or not is_image:
        raise InputError(
            f"{path} cannot hold {settings.target} as targets. Save the inputs as x and the "
            "targets as y, in an NPZ or MAT file."
        )
    check_limit(path.stat().st_size, MAX_FILE_BYTES, f"{path} is {{}} bytes long", "Shrink it.")
    if (pixels := grey_pixels(path.read_bytes(), str(path))) is None:
        raise InputError(f"{path} is not a readable image.")
    picture = (pixels[None] / white_level(pixels, settings, str(path))).astype(np.float32)
    return Source({"train": (np.ones((1, *PLANE_WAVE), np.float32), picture)}, white_level=1)


def with_images_as_targets(source: Source) -> Source:
    """Images that come with a label each are to be imaged as they are."""
    if any(labels.ndim > 2 for _, labels in source.parts.values()):
        return source
    return Source(
        {part: (images, images) for part, (images, _) in source.parts.items()},
        source.skipped,
        white_level=source.white_level,
    )


def read_fields(
    path: Path, settings: Data, shape: tuple[int, ...], headings: Sequence[str] = ()
) -> Iterator[tuple[str, np.ndarray]]:
    """The name and values of each new field in an array file, as `read_samples` gives images."""
    if not (path.is_file() and path.name.lower().endswith(ARRAY_SUFFIXES)):
        raise InputError(f"This network takes complex fields, and {path} is no file of arrays.")
    stored = read_one_array(path)
    fields = stored[None] if stored.shape == shape else stored
    if (
        fields.dtype.kind not in "buifc"
        or fields.shape[1:] != shape
        or not np.isfinite(fields).all()
    ):
        raise InputError(
            f"{path} must hold finite fields of {shape}, not {stored.dtype} of {stored.shape}."
        )
    yield from ((f"{path}[{n}]", field.astype(np.complex64)) for n, field in enumerate(fields))
