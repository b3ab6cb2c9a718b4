"""What the GPU kernels need."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import torch


@cache
def has_triton() -> bool:
    """Torch brings it with its CUDA builds for Linux."""
    return find_spec("triton") is not None


def as_pairs(values: torch.Tensor | None) -> Any:
    """A complex tensor as the real pairs that Triton takes. An absent argument stays None."""
    return None if values is None else torch.view_as_real(values.resolve_conj().contiguous())
