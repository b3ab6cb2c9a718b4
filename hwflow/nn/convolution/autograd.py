"""The CPU kernel as a differentiable torch operation."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hwflow.nn.convolution.cpu import pack, sweep
from hwflow.nn.convolution.fft import plan
from hwflow.nn.threads import as_array, share_threads


class Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, field: Tensor, spectrum: Tensor, mask: Tensor | None) -> Tensor:
        ctx.save_for_backward(spectrum, mask, None if mask is None else field)
        return _run(field, spectrum, 1, mask, None)[0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor | None]:
        spectrum, mask, field = ctx.saved_tensors
        by_field, by_mask = _run(gradient, spectrum, -1, mask, field)
        return by_field, None, None if mask is None else by_mask.sum(0).reshape(mask.shape)


def _run(
    source: Tensor, spectrum: Tensor, sign: int, mask: Tensor | None, fields: Tensor | None
) -> tuple[Tensor, Tensor]:
    down, across = (plan(length) for length in spectrum.shape)
    threads = min(share_threads(), len(source))
    target = source.new_empty(source.shape)
    by_mask = source.new_zeros(threads, 0 if fields is None else fields[0].numel())
    sweep(
        as_array(source),
        target.numpy(),
        pack(as_array(spectrum), down.order, across.order, sign),
        down,
        across,
        np.empty(0, np.complex64) if mask is None else as_array(mask).ravel(),
        np.empty((0, 0, 0), np.complex64) if fields is None else as_array(fields),
        by_mask.numpy(),
        threads,
    )
    return target, by_mask
