"""Datasets whose samples and labels are stored as arrays: NPZ, safetensors, and MNIST's IDX."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from hwflow.data.arrays import read_arrays
from hwflow.data.dataset import PART_NAMES, Source
from hwflow.data.limits import MAX_VALUES, check_limit
from hwflow.errors import InputError

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_SAMPLE_WORDS = ("x", "images", "data", "samples", "features")
_LABEL_WORDS = ("y", "labels", "target", "targets")


def read_npz(path: Path) -> Source:
    """A dataset in arrays named like `x_train`, `train_labels`, or just `x` and `y`."""
    arrays, found = read_arrays(path), {}
    for name, array in arrays.items():
        words = name.lower().replace("-", "_").split("_")
        part = next((PART_NAMES[word] for word in words if word in PART_NAMES), "train")
        rest = "_".join(word for word in words if word not in PART_NAMES)
        if rest in _SAMPLE_WORDS + _LABEL_WORDS:
            found[part, rest in _LABEL_WORDS] = array
    return _paired(
        found,
        f"{path} must hold x_train and y_train (and, if it has them, both of x_test and y_test), "
        f"or x and y. It holds: {', '.join(arrays) or 'nothing'}.",
    )


def idx_files(folder: Path) -> list[Path]:
    """The files named as MNIST's are: `train-images-idx3-ubyte`, gzipped or not."""
    return [path for path in sorted(folder.glob("[!.]*idx[0-9]*")) if "ubyte" in path.name]


def read_idx(files: list[Path]) -> Source:
    """A dataset in MNIST's format."""
    found = {}
    for path in filter(Path.is_file, files):
        words = path.name.lower().replace("_", "-").replace(".", "-").split("-")
        if parts := [PART_NAMES[word] for word in words if word in PART_NAMES]:
            found[parts[0], "labels" in words] = _read_idx_file(path)
    return _paired(
        found,
        f"{files[0].parent} must hold train-images-idx3-ubyte and train-labels-idx1-ubyte (and, "
        f"if it has them, both t10k files). It holds: {', '.join(path.name for path in files)}.",
    )


def _paired(found: dict[tuple[str, bool], np.ndarray], complaint: str) -> Source:
    parts = {"train"} | {part for part, _ in found}
    if len(found) != 2 * len(parts):
        raise InputError(complaint)
    return Source({part: (found[part, False], found[part, True]) for part in sorted(parts)})


def _read_idx_file(path: Path) -> np.ndarray:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            *zeros, code, dimensions = file.read(4)
            if any(zeros) or code not in _IDX_TYPES:
                raise ValueError("it does not start with an IDX header")
            shape = np.frombuffer(file.read(4 * dimensions), ">u4").tolist()
            count, dtype = math.prod(shape), np.dtype(_IDX_TYPES[code])
            check_limit(count, MAX_VALUES, f"{path} holds {{}} values", "Use a smaller dataset.")
            return np.frombuffer(file.read(count * dtype.itemsize), dtype).reshape(shape)
    except InputError:
        raise
    except (ValueError, EOFError, OSError, zlib.error, MemoryError) as error:
        raise InputError(f"{path} is not a whole IDX file: {error}.") from None
