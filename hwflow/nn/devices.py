"""What the GPU kernels need."""

from functools import cache
from importlib.util import find_spec


@cache
def has_triton() -> bool:
    """Torch brings it with its CUDA builds for Linux."""
    return find_spec("triton") is not None
