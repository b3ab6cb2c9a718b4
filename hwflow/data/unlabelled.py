"""New samples for a trained network, prepared as its training data was."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from hwflow.config.data import Data
from hwflow.data.archives import ARCHIVE_SUFFIXES, read_members
from hwflow.data.arrays import ARRAY_SUFFIXES, read_one_array
from hwflow.data.features import read_feature_rows
from hwflow.data.images import IMAGE_SUFFIXES, WHITE, decode_image
from hwflow.data.limits import MAX_FILE_BYTES, check_limit
from hwflow.data.samples import as_samples, resized
from hwflow.data.table import TABLE_SUFFIXES
from hwflow.errors import InputError


def read_samples(
    path: Path, settings: Data, shape: tuple[int, ...], headings: Sequence[str] = ()
) -> Iterator[tuple[str, np.ndarray | None]]:
    """The name and values of each sample in `path`, with None for an unreadable image."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    for name, sample in _samples(path, settings, shape, headings):
        if sample is not None and sample.ndim == len(shape) == 2:
            sample = resized(sample, shape)
        if sample is not None and sample.shape != shape:
            raise InputError(f"{name} is {_told(sample.shape)}; this network takes {_told(shape)}.")
        yield name, sample


def _samples(
    path: Path, settings: Data, shape: tuple[int, ...], headings: Sequence[str]
) -> Iterator[tuple[str, np.ndarray | None]]:
    name = path.name.lower()
    if path.is_dir() or name.endswith(ARCHIVE_SUFFIXES):
        for place, content in read_members(path, IMAGE_SUFFIXES):
            yield _image(str(path.joinpath(*place)), content, settings)
    elif name.endswith(TABLE_SUFFIXES + ARRAY_SUFFIXES):
        is_table = name.endswith(TABLE_SUFFIXES)
        stored = read_feature_rows(path, settings, headings) if is_table else read_one_array(path)
        is_one = stored.ndim == len(shape) or (stored.ndim == 3 and stored.shape[-1] == 3)
        samples = as_samples(stored[None] if is_one else stored, settings, str(path))
        yield from ((f"{path}[{index}]", sample) for index, sample in enumerate(samples))
    else:
        check_limit(path.stat().st_size, MAX_FILE_BYTES, f"{path} is {{}} bytes long", "Shrink it.")
        yield _image(str(path), path.read_bytes(), settings)


def _image(name: str, content: bytes, settings: Data) -> tuple[str, np.ndarray | None]:
    pixels = decode_image(content, settings, name)
    return name, None if pixels is None else pixels.astype(np.float32) / WHITE


def _told(shape: tuple[int, ...]) -> str:
    return f"a row of {shape[0]} features" if len(shape) == 1 else "an image"
