"""Linear convolution of fields with a diffraction kernel, given by its padded spectrum."""

import torch
from torch import Tensor

MAX_PLAIN_SIDE = 24
"""Grids this small are quick enough in torch that compiling the CPU kernel would not pay."""


def convolve(field: Tensor, spectrum: Tensor, mask: Tensor | None = None) -> Tensor:
    """Multiply (batch, rows, columns) by `mask`, then convolve it."""
    is_cpu_single = field.device.type == "cpu" and field.dtype == torch.complex64
    if not (is_cpu_single and len(field) and min(field.shape[1:]) > MAX_PLAIN_SIDE):
        return plain_convolve(field, spectrum, mask)
    from hwflow.nn.convolution.autograd import Convolution

    return Convolution.apply(field, spectrum, mask)


def plain_convolve(field: Tensor, spectrum: Tensor, mask: Tensor | None = None) -> Tensor:
    """The same in torch's own operations, for any device and precision."""
    rows, columns = field.shape[-2:]
    padded = torch.fft.fft2(field if mask is None else field * mask, spectrum.shape)
    return torch.fft.ifft2(padded * spectrum)[..., :rows, :columns]
