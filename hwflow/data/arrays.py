"""Arrays in NPY, NPZ and safetensors files. Nothing is ever unpickled."""

import logging
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from hwflow.data.limits import MAX_VALUES, check_limit
from hwflow.errors import InputError

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors")
_MAX_BYTES = 4 * MAX_VALUES
_DAMAGE = (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error, MemoryError)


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
