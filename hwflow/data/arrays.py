"""Arrays in NPY, NPZ, safetensors and IDX files. Nothing is ever unpickled."""

import gzip
import logging
import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from hwflow.data.dataset import PART_NAMES, Source
from hwflow.data.limits import MAX_VALUES, check_limit
from hwflow.errors import InputError

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors")
_MAX_BYTES = 4 * MAX_VALUES
_DAMAGE = (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error, MemoryError)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_SAMPLE_WORDS = ("x", "images", "data", "samples", "features")
_LABEL_WORDS = ("y", "labels", "target", "targets")


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Every array in a file, by name. An NPY file's one array is named after the file."""
    size = path.stat().st_size
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        check_limit(size, _MAX_BYTES, f"{path} holds {{}} bytes", "Save less in it.")
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {path.stem: loaded}
            return {name: np.asarray(array) for name, array in loaded.items()}
    except InputError:
        raise
    except (*_DAMAGE, SafetensorError, TypeError, RuntimeError, SyntaxError, TokenError) as error:
        raise InputError(
            f"{path} is damaged, or holds something other than plain arrays of numbers or text "
            f"({str(error).split('. ')[0]}). Save it again, with no Python objects in it."
        ) from None


def read_one_array(path: Path) -> np.ndarray:
    """A file's only array, or its only one of two dimensions or more: weights beside a bias."""
    arrays = read_arrays(path)
    chosen = [name for name, array in arrays.items() if array.ndim > 1 or len(arrays) == 1]
    if len(chosen) != 1:
        held = ", ".join(f"{name} {array.shape}" for name, array in list(arrays.items())[:10])
        raise InputError(f"{path} must hold one array, and holds: {held or 'nothing'}.")
    if left := [name for name in arrays if name not in chosen]:
        logging.getLogger(__name__).warning(f"Took {chosen[0]} and left {', '.join(left)}.")
    return arrays[chosen[0]]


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
    except _DAMAGE as error:
        raise InputError(f"{path} is not a whole IDX file: {error}.") from None
