"""The half-precision Triton kernel as a differentiable torch operation."""

from functools import cache
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor
from torch.autograd.function import once_differentiable

from hwflow.nn.convolution import gpu_kernel
from hwflow.nn.devices import as_pairs

MAX_TILE = 64
"""Parts up to this side are convolved by one kernel, and larger ones by cuBLAS."""
_BLOCK = 256
_STEP = 16
_TILE_WARPS = 8


class HalfConvolution(torch.autograd.Function):
    """`convolve` for a spectrum that is even along both axes and a mask that adds no light."""

    @staticmethod
    def forward(ctx: Any, field: Tensor, spectrum: Tensor, mask: Tensor | None) -> Tensor:
        ctx.save_for_backward(spectrum, mask, None if mask is None else field)
        return _run(field, spectrum, 1, mask, (None, None, None))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor | None]:
        spectrum, mask, field = ctx.saved_tensors
        by_mask = None if mask is None else field.new_empty(field.shape)
        by_field = _run(gradient, spectrum, -1, None, (mask, field, by_mask))
        return by_field, None, None if by_mask is None else by_mask.sum(0)


def _run(
    source: Tensor,
    spectrum: Tensor,
    sign: int,
    mask: Tensor | None,
    adjoint: tuple[Tensor | None, ...],
) -> Tensor:
    (batch, rows, columns), (tall, broad) = source.shape, spectrum.shape
    down, across = _transforms(tall, broad, source.device)
    high, wide = down.shape[2], across.shape[2]
    out, values = source.new_empty(source.shape), as_pairs(source)
    norms = torch.linalg.vector_norm(values, dim=(1, 2, 3))
    parts = down.new_empty(4, high, batch * 2 * wide)
    grid, sizes = (batch, high * wide // _BLOCK), (batch, rows, columns, high, wide, _BLOCK)
    gpu_kernel.fold[grid](parts, values, norms, as_pairs(mask), *sizes)
    if max(high, wide) <= MAX_TILE:
        tile = (batch, tall, broad, high, wide, sign, _STEP)
        gpu_kernel.convolve_tile[batch, 4](
            parts, as_pairs(spectrum), down, across, *tile, num_warps=_TILE_WARPS
        )
    else:
        with torch.autocast(source.device.type, enabled=False):
            waves = (down @ parts).view(4, -1, wide) @ across.mT
            gpu_kernel.weigh[batch * grid[1], 4](
                waves, as_pairs(spectrum), batch, tall, broad, 2 * high, 2 * wide, sign, 4 * _BLOCK
            )
            parts = down.mT @ (waves @ across).view(4, 2 * high, -1)
    gpu_kernel.unfold[grid](parts, as_pairs(out), norms, *map(as_pairs, adjoint), *sizes)
    return out


@cache
def _transforms(tall: int, broad: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """For each of the four parts, its transform down the rows and its transform across."""
    down, across = _cosine_and_sine(tall)[[0, 0, 1, 1]], _cosine_and_sine(broad)[[0, 1, 0, 1]]
    return torch.tensor(down).half().to(device), torch.tensor(across).half().to(device)


def _cosine_and_sine(length: int) -> np.ndarray:
    """(2, frequencies, places): a DFT of `length` on samples ½, 1½, … from the centre."""
    side = max(16, triton.next_power_of_2(length // 4))
    if side > MAX_TILE:
        side = 16 * triton.cdiv(length, 64)
    frequency = np.arange(2 * side)[:, None] + np.array([0, 1])[:, None, None]
    angle = 2 * np.pi * frequency * (np.arange(side) + 0.5) / length
    # Each frequency stands for its negative too, but for the first and the last.
    copies = np.where(frequency % (length // 2) == 0, 1, 2)
    return np.sqrt(copies / length) * np.stack([np.cos(angle[0]), np.sin(angle[1])])
