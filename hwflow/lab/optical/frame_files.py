"""A camera's frames as people save them: files in a folder or archive, a TIFF stack, an array."""

import io
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hwflow.data.archives import ARCHIVE_SUFFIXES, read_members
from hwflow.data.arrays import ARRAY_SUFFIXES, read_one_array
from hwflow.data.images import IMAGE_SUFFIXES, count_pages, grey_pages
from hwflow.errors import InputError

_COLOURS = (3, 4)


class FrameFiles:
    """Frames in the order of the numbers in their names, after any with 'dark' in its name.

    Only one file is in memory at a time. An array may count its frames along its first axis or,
    as MATLAB does, its last: the plan's `count` or the camera's `shape` tells which.
    """

    def __init__(
        self, path: Path, count: int | None = None, shape: tuple[int, ...] | None = None
    ) -> None:
        if not path.exists():
            raise InputError(f"There is no file {path}.")
        self.path, self._count, self._shape = path, count, shape

    @cached_property
    def names(self) -> list[str]:
        if self._array is not None:
            return [f"{self.path}[{number}]" for number in range(len(self._array))]
        return [
            name if pages == 1 else f"{name}[{page}]"
            for name, pages in self._pages.items()
            for page in range(pages)
        ]

    def read(self, count: int | None = None) -> Iterator[tuple[int, Tensor]]:
        """The first `count` or all of them, in the order in which they are stored."""
        depth = None
        for number, pixels in self._stored(count or len(self.names)):
            if (depth := depth or pixels.itemsize) != pixels.itemsize:
                raise InputError(
                    f"{self.names[number]} has {8 * pixels.itemsize} bits a pixel, and other "
                    f"frames {8 * depth}. Save them all alike."
                )
            self._shape = self._shape or pixels.shape
            if pixels.shape != self._shape:
                (rows, columns), (usual_rows, usual_columns) = pixels.shape, self._shape
                raise InputError(
                    f"{self.names[number]} has {rows} rows and {columns} columns, and the camera's "
                    f"other frames {usual_rows} and {usual_columns}. Keep its region and binning "
                    "the same."
                )
            if not np.isfinite(pixels).all():
                raise InputError(f"{self.names[number]} holds NaN or infinite values.")
            yield number, torch.from_numpy(pixels.astype(np.float32))

    def _stored(self, count: int) -> Iterator[tuple[int, np.ndarray]]:
        if self._array is not None:
            yield from enumerate(self._array[:count])
            return
        starts = np.cumsum([0, *self._pages.values()]).tolist()
        first = dict(zip(self._pages, starts, strict=False))
        for name, content in self._files():
            pages = _array_page if _is_array(name) else grey_pages
            yield from zip(range(first[name], count), pages(content, name), strict=False)

    def _files(self) -> Iterator[tuple[str, bytes]]:
        if self.path.is_dir() or self.path.name.lower().endswith(ARCHIVE_SUFFIXES):
            # Beside images, an array is more likely a log of times than a frame.
            suffixes = IMAGE_SUFFIXES if any(read_members(self.path, IMAGE_SUFFIXES)) else (".npy",)
            for place, content in read_members(self.path, suffixes):
                yield str(self.path.joinpath(*place)), content
        else:
            yield str(self.path), self.path.read_bytes()

    @cached_property
    def _pages(self) -> dict[str, int]:
        """The frames in each file, with the files in order."""
        counts = {
            name: 1 if _is_array(name) else count_pages(content, name)
            for name, content in self._files()
        }
        if not counts:
            raise InputError(f"{self.path} holds no frame. Save them as PNG, TIFF, BMP or NPY.")
        return {name: counts[name] for name in sorted(counts, key=_in_order)}

    @cached_property
    def _array(self) -> np.ndarray | None:
        if not (self.path.is_file() and _is_array(self.path.name)):
            return None
        array = read_one_array(self.path)
        if array.dtype.kind not in "fiu" or array.ndim not in (2, 3, 4):
            raise InputError(
                f"{self.path} must hold real frames as (frame, row, column), not {array.dtype} of "
                f"shape {array.shape}."
            )
        if array.ndim == 4:
            if array.shape[-1] not in (1, *_COLOURS):
                raise InputError(f"{self.path} is shaped {array.shape}. Save (frame, row, column).")
            return array[..., :3].mean(-1, dtype=np.float32)
        if array.ndim == 2:
            return array[None]
        is_first = len(array) == self._count or array.shape[1:] == self._shape
        is_last = array.shape[2] == self._count or array.shape[:2] == self._shape
        return np.moveaxis(array, 2, 0) if is_last and not is_first else array


def _is_array(name: str) -> bool:
    return name.lower().endswith(ARRAY_SUFFIXES)


def _array_page(content: bytes, name: str) -> Iterator[np.ndarray]:
    try:
        pixels = np.lib.format.read_array(io.BytesIO(content))
    except (ValueError, EOFError, MemoryError):
        raise InputError(f"{name} is damaged, or is no plain array.") from None
    if pixels.ndim != 2 or pixels.dtype.kind not in "fiu":
        raise InputError(
            f"{name} holds {pixels.dtype} of shape {pixels.shape}. In a folder, an array must be "
            "one real frame. Give a stack of frames by its own name."
        )
    yield pixels


def _in_order(name: str) -> tuple[bool, list[str | int]]:
    """frame9 comes before frame10, and a stack's first file before those with a number added."""
    words = re.split(r"(\d+)", str(Path(name).with_suffix("")).lower().removesuffix(".ome"))
    is_lit = "dark" not in Path(name).name.lower()
    return is_lit, [int(word) if index % 2 else word for index, word in enumerate(words)]
