"""Linear convolution of fields with a diffraction kernel, given by its padded spectrum."""

import torch
from torch import Tensor

from hwflow.nn.devices import has_triton

MAX_PLAIN_SIDE = 24
"""Grids this small are quick enough in torch that compiling the CPU kernel would not pay."""


def convolve(
    field: Tensor, spectrum: Tensor, mask: Tensor | None = None, is_even: bool = True
) -> Tensor:
    """Multiply (batch, rows, columns) by `mask`, then convolve it.

    Under `torch.autocast` on a GPU, a kernel that `is_even` along both axes, as between planes
    that are in line, is applied in half precision. Only torch's own FFT gives the spectrum a
    gradient.
    """
    if field.dtype == torch.complex64 and len(field) and not spectrum.requires_grad:
        if field.is_cpu and min(field.shape[1:]) > MAX_PLAIN_SIDE:
            from hwflow.nn.convolution.autograd import Convolution

            return Convolution.apply(field, spectrum, mask)
        if field.is_cuda and is_even and torch.is_autocast_enabled("cuda") and has_triton():
            from hwflow.nn.convolution.gpu import HalfConvolution

            return HalfConvolution.apply(field, spectrum, mask)
    return plain_convolve(field, spectrum, mask)


def plain_convolve(field: Tensor, spectrum: Tensor, mask: Tensor | None = None) -> Tensor:
    """The same in torch's own operations, for any device and precision."""
    rows, columns = field.shape[-2:]
    padded = torch.fft.fft2(field if mask is None else field * mask, spectrum.shape)
    return torch.fft.ifft2(padded * spectrum)[..., :rows, :columns]
