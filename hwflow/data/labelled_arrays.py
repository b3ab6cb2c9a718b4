"""Datasets whose samples and labels are stored as arrays: NPZ, MAT, safetensors and MNIST's IDX."""

import gzip
import logging
import math
import re
import zlib
from pathlib import Path

import numpy as np

from hwflow.data.arrays import read_arrays, report_unused
from hwflow.data.dataset import PART_NAMES, Source
from hwflow.data.limits import MAX_VALUES, check_limit
from hwflow.errors import InputError

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_PART = "|".join(PART_NAMES)
_SAMPLES, _LABELS = "x|images?|imgs?|data|samples|features|inputs?", "y|labels?|targets?"
_ARRAY_NAME = re.compile(
    f"(?P<before>{_PART})?(?:set)?(?:{_SAMPLES}|(?P<labels>{_LABELS}))(?P<after>{_PART})?"
)


Arrays = dict[tuple[str, bool], np.ndarray]
"""By split, and by whether they are its labels."""


def read_labelled_arrays(path: Path) -> Source:
    """A dataset in arrays named like `x_train`, `trainLabels`, or just `x` and `y`."""
    arrays = read_arrays(path)
    named: dict[tuple[str | None, bool], str] = {}
    for name in arrays:
        if match := _ARRAY_NAME.fullmatch(re.sub(r"[\W_]", "", name.lower())):
            role = PART_NAMES.get(match["before"] or match["after"]), bool(match["labels"])
            if role in named:
                raise InputError(
                    f"The {'labels' if role[1] else 'samples'} of {path} could be {named[role]} "
                    f"or {name}. Save it again without one of them."
                )
            named[role] = name
    # Beside x_train, a plain x is the whole that it was cut from.
    used = {("train", is_labels): name for (part, is_labels), name in named.items() if not part}
    used |= {(part, is_labels): name for (part, is_labels), name in named.items() if part}
    report_unused([name for name in arrays if name not in used.values()], path)
    found = {role: arrays[name] for role, name in used.items()}
    if found and all(array.ndim > 2 for array in found.values()):
        found = _planes_first(found, path)
    return _paired(
        found,
        f"{path} must hold x_train and y_train (and, if it has them, both of x_test and y_test), "
        f"or x and y. It holds: {', '.join(arrays) or 'nothing'}.",
    )


def _planes_first(found: Arrays, path: Path) -> Arrays:
    """Pairs of planes have no list of labels to tell which axis counts them."""
    if not all(array.shape[0] == array.shape[1] != array.shape[-1] for array in found.values()):
        return found
    is_matlab = path.suffix.lower() == ".mat"
    logging.getLogger(__name__).warning(
        f"The arrays of {path} could count their planes along the first axis or the last. Took "
        f"the {'last, as MATLAB does' if is_matlab else 'first'}."
    )
    if not is_matlab:
        return found
    # MATLAB's order is (rows, columns, wavelengths, samples).
    return {
        role: np.moveaxis(array, (0, 1), (-2, -1)).swapaxes(0, -3) for role, array in found.items()
    }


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


def _paired(found: Arrays, complaint: str) -> Source:
    parts = {"train"} | {part for part, _ in found}
    if len(found) != 2 * len(parts):
        raise InputError(complaint)
    return Source({p: _samples_first(found[p, False], found[p, True]) for p in sorted(parts)})


def _samples_first(samples: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """MATLAB counts samples along the last axis. The number of labels tells which axis it is."""
    if not samples.ndim or labels.ndim not in (1, 2) or len(samples) == len(labels):
        return samples, labels
    if labels.ndim == 2 and labels.shape[1] == len(samples):
        return samples, labels.T
    if labels.shape[-1] == samples.shape[-1]:
        return np.moveaxis(samples, -1, 0), labels.T
    if len(labels) == samples.shape[-1]:
        return np.moveaxis(samples, -1, 0), labels
    return samples, labels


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
