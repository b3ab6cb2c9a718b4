"""Hand work from torch to numba: tensors as arrays, and as many threads as torch is set to."""

import hashlib
import sys
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch

from hwflow.design.compiling import compiled

# On macOS, torch brings an OpenMP of its own, and a process that loads a second one aborts.
if sys.platform == "darwin" and numba.config.THREADING_LAYER == "default":
    numba.config.THREADING_LAYER = "workqueue"
_ONE_LAUNCH = threading.Lock()
"""Without OpenMP, numba aborts if two of a program's threads launch kernels at once."""


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


def share_threads() -> int:
    """Give numba torch's thread count, and return it."""
    wanted = torch.get_num_threads()
    numba.set_num_threads(min(wanted, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    # Where the two share OpenMP, numba's first launch overwrites its count.
    if torch.get_num_threads() != wanted:
        torch.set_num_threads(wanted)
    return numba.get_num_threads()


def threaded(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `kernel(workers, ...)`, whose `prange` loop has a turn for each worker.

    One worker gets a build of its own, which wakes no threads and is quicker to compile.
    """
    alone = compiled(error_model="numpy")(_renamed(kernel, "alone"))
    # Left to itself, numba would also start the threads for each `np.zeros`.
    only_prange: Any = {"numpy": False}
    on_threads = _renamed(kernel, "on_threads")
    shared = compiled(error_model="numpy", parallel=only_prange)(on_threads)

    def launch(workers: int, *arguments: Any) -> Any:
        if workers == 1:
            return alone(workers, *arguments)
        with _ONE_LAUNCH:
            return shared(workers, *arguments)

    return launch


def _renamed(kernel: Callable[..., Any], build: str) -> Callable[..., Any]:
    """A copy of `kernel`, named after its build and after all the source that goes into it.

    Numba's cache tells functions apart by their names and their own files. It sees neither their
    options nor an edit to what they import.
    """
    copy = FunctionType(kernel.__code__, kernel.__globals__)
    source = _source_digest(Path(kernel.__code__.co_filename).parent)
    copy.__qualname__ = f"{kernel.__qualname__}_{build}_{source}"
    return copy


@cache
def _source_digest(folder: Path) -> str:
    """A kernel is made of the modules beside it, and of `lanes.py`."""
    paths = [Path(__file__).with_name("lanes.py"), *sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
