"""Keep numba's kernels to the number of threads that torch is set to."""

import numba
import torch


def share_threads() -> int:
    """Give numba torch's thread count, and return it."""
    wanted = torch.get_num_threads()
    numba.set_num_threads(min(wanted, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    # The two share OpenMP, and numba's first launch overwrites its count.
    if torch.get_num_threads() != wanted:
        torch.set_num_threads(wanted)
    return numba.get_num_threads()
