"""The CPU kernel as a differentiable torch operation."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hwflow.nn.convolution.cpu import sweep
from hwflow.nn.convolution.fft import plan
from hwflow.nn.threads import as_array, share_threads

_NO_MASK, _NO_FIELDS = np.empty(0, np.complex64), np.empty((0, 0, 0), np.complex64)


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
        if mask is None:
            return by_field, None, None
        return by_field, None, torch.from_numpy(by_mask.sum(0).reshape(mask.shape))


def _run(
    source: Tensor, spectrum: Tensor, sign: int, mask: Tensor | None, fields: Tensor | None
) -> tuple[Tensor, np.ndarray]:
    images, (down, across) = as_array(source), map(plan, spectrum.shape)
    workers = 1 if len(images) == 1 else min(share_threads(), len(images))
    target = np.empty(images.shape, np.complex64)
    by_mask = np.zeros((workers, 0 if fields is None else images[0].size), np.complex64)
    sweep(
        workers,
        images,
        target,
        as_array(spectrum),
        sign,
        down,
        across,
        _NO_MASK if mask is None else as_array(mask).ravel(),
        _NO_FIELDS if fields is None else as_array(fields),
        by_mask,
    )
    return torch.from_numpy(target), by_mask
