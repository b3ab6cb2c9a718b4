"""Complex64 for Triton, which has none: a pair of float32 tensors, moved as one 64-bit word."""

# mypy: disable-error-code="no-untyped-def"

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


def words(values: Tensor | None) -> Any:
    """A complex tensor as `load` and `store` take it."""
    return None if values is None else values.resolve_conj().contiguous().view(torch.int64)


@triton.jit
def times(a, b):
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@triton.jit
def conj(a):
    return a[0], -a[1]


@triton.jit
def pack(value):
    low = value[0].to(tl.uint32, bitcast=True).to(tl.int64)
    return low | (value[1].to(tl.int32, bitcast=True).to(tl.int64) << 32)


@triton.jit
def unpack(word):
    real, imag = word.to(tl.int32), (word >> 32).to(tl.int32)
    return real.to(tl.float32, bitcast=True), imag.to(tl.float32, bitcast=True)


@triton.jit
def load(values, at, live):
    return unpack(tl.load(values + at, live, other=0))


@triton.jit
def store(values, at, live, value):
    tl.store(values + at, pack(value), live)
