"""Hand work from torch to numba: tensors as arrays, and as many threads as torch is set to."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


def share_threads() -> int:
    """Give numba torch's thread count, and return it."""
    wanted = torch.get_num_threads()
    numba.set_num_threads(min(wanted, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    # The two share OpenMP, and numba's first launch overwrites its count.
    if torch.get_num_threads() != wanted:
        torch.set_num_threads(wanted)
    return numba.get_num_threads()


def threaded(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `kernel(workers, ...)`, whose `prange` loop has a turn for each worker.

    One worker gets a build of its own, which wakes no threads and is quicker to compile.
    """
    # Numba's cache tells functions apart by name, and not by their options.
    twin = FunctionType(kernel.__code__, kernel.__globals__)
    twin.__qualname__ = f"{kernel.__qualname__}_on_threads"
    alone = numba.njit(cache=True, error_model="numpy")(kernel)
    # Left to itself, numba would also start the threads for each `np.zeros`.
    only_prange: Any = {"numpy": False}
    shared = numba.njit(cache=True, error_model="numpy", parallel=only_prange)(twin)
    return lambda workers, *arguments: (alone if workers == 1 else shared)(workers, *arguments)
