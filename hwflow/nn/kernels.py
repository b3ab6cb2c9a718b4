"""Convolutional optics as its kernels alone, which train far faster than their mask would."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hwflow.design.fourier import FourierLayout, Kernels
from hwflow.design.free_space import FreeSpace
from hwflow.nn.detected import DetectedNet
from hwflow.nn.phases import Phases
from hwflow.nn.transducers import DARK, Readout, grey_values, illuminate, intensity

PEAK_AMPLITUDE = 1.0
"""The root-mean-square amplitude that the kernels ask of the mask, at the frequency where they
pass most. A phase mask has no more to give."""
WHITENING_FLOOR = 0.01
"""A pattern of a patch is not amplified beyond one that has this share of a pixel's variance."""
PATCH_IMAGES = 256
CPU_VALUES_AT_ONCE = 1 << 22
"""So few that the filtered images stay in the processor's cache."""


class KernelNet(DetectedNet):
    """The kernels of an ideal mask that is not yet made, with the camera and the readout.

    Every kernel has taps of the same norm, so that all regions of the camera are about as bright.
    """

    whitening: Tensor

    def __init__(self, free_space: FreeSpace) -> None:
        super().__init__(free_space)
        assert free_space.kernels
        self.layout = FourierLayout(self.optics)
        self.taps = Phases(free_space.kernels.taps, "tap")
        whitening = torch.tensor(free_space.kernels.whitening).float()
        self.register_buffer("whitening", whitening, persistent=False)
        self.readout = _RegionsReadout(free_space)

    @property
    def samples_at_once(self) -> int:
        values = 2 * self.layout.settings.kernels * (self.layout.image_px // self._stride) ** 2
        return max(1, CPU_VALUES_AT_ONCE * (1 if self.whitening.is_cpu else 64) // values)

    def kernels(self) -> Tensor:
        """The complex (kernel, row, column) that the mask's point-spread function is to hold."""
        side, taps = self.layout.settings.kernel_size, self.taps()
        with torch.autocast(taps.device.type, enabled=False):
            parts = functional.normalize(taps, dim=(1, 2)) @ self.whitening  # type: ignore[arg-type]
        kernels = torch.complex(parts[:, 0], parts[:, 1]).unflatten(1, (side, side))
        spectra = torch.view_as_real(torch.fft.fft2(kernels, (2 * side, 2 * side)))
        # The mask must also make up for the spectrum of the input's flat pixels.
        envelope = torch.fft.fftfreq(2 * side, device=taps.device).sinc().square()
        asked = spectra.square().sum((0, 3)) / torch.outer(envelope, envelope)
        return kernels * (PEAK_AMPLITUDE / asked.max().sqrt())

    def design(self) -> FreeSpace:
        assert self.source.kernels
        weight, bias = self.readout.arrays()
        kernels = replace(self.source.kernels, taps=self.taps().numpy(force=True).astype(float))
        return replace(self.source, weight=weight, bias=bias, kernels=kernels)

    def _power(self, grey: Tensor, fault: Tensor | None = None) -> Tensor:
        """On the camera's pixels in each region in turn."""
        kernels = self.kernels()
        # The lenses turn the image through 180°. No region sees the input's last ring.
        field = illuminate(grey, self.optics)[:, 1:-1, 1:-1].flip(1, 2)
        real, imag = kernels.real.flip(1, 2), kernels.imag.flip(1, 2)
        inputs, weights = field.real[:, None], torch.cat([real, imag])[:, None]
        if self.optics.encoding == "phase":
            inputs = torch.stack([field.real, field.imag], 1)
            weights = torch.cat([weights, torch.cat([-imag, real])[:, None]], 1)
        # With the kernels' axis last in memory, torch's convolution is several times as fast.
        weights = weights.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)
        inputs = inputs.to(memory_format=torch.channels_last)
        stride = self._stride
        filtered = functional.conv2d(inputs, weights, self._speckle(field), stride)
        samples, side = self.optics.binning // stride, self.layout.tile_side
        by_pixel = filtered.permute(0, 2, 3, 1).reshape(
            -1, side, samples, side, 2 * samples, len(kernels)
        )
        sums = _SumOfSquares.apply(by_pixel.float())
        return sums.permute(0, 3, 1, 2).flatten(1) * stride**2

    @property
    def _stride(self) -> int:
        return self.layout.settings.stride if self.training else 1

    def _speckle(self, field: Tensor) -> Tensor | None:
        """In training, the real and imaginary field that a made mask's errors add to each region.

        They scatter light evenly over the point-spread function's period. Most of the input is
        its even grey, so the speckle is about as coarse as a region.
        """
        settings = self.layout.settings
        if not (self.training and settings.scatter):
            return None
        scattered = settings.scatter * intensity(field).sum() / len(field)
        deviation = (scattered / 2).sqrt() / self.layout.period_px(self.source.plate)
        return deviation * torch.randn(2 * settings.kernels, device=field.device)


class _RegionsReadout(Readout):
    """The readout of a model that computes no pixel outside the regions."""

    def read_pixels(self, power: Tensor) -> Tensor:
        return power


class _SumOfSquares(torch.autograd.Function):
    """Over axes 2 and 4, which run within one camera pixel, with no temporary of the full size."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        ctx.save_for_backward(values)
        first, *rest = (part for row in values.unbind(2) for part in row.unbind(3))
        total = first * first
        for part in rest:
            total.addcmul_(part, part)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        # Nothing else needs the filtered images, so they become their own gradient.
        return ctx.saved_tensors[0].mul_(2 * gradient.contiguous()[:, :, None, :, None])


def with_random_kernels(
    free_space: FreeSpace, images: np.ndarray, rng: np.random.Generator
) -> FreeSpace:
    """Untrained kernels, in the coordinates that whiten the patches of these training images.

    Neighbouring pixels are so alike that a gradient in plain coordinates is nearly all blur.
    """
    optics, settings = free_space.optics, FourierLayout(free_space.optics).settings
    chosen = torch.from_numpy(images[:: max(1, len(images) // PATCH_IMAGES)])
    field = illuminate(grey_values(chosen, optics), optics)
    parts = torch.cat([field.real, field.imag])[:, None]
    patches = functional.unfold(parts, settings.kernel_size).mT.flatten(0, 1)
    powers, patterns = np.linalg.eigh((patches.T @ patches).double().numpy() * 2 / len(patches))
    floor = WHITENING_FLOOR * float(field.var()) + DARK
    whitening = patterns / np.sqrt(powers.clip(min=0) + floor) @ patterns.T
    taps = rng.normal(0, 1 / settings.kernel_size, (settings.kernels, 2, settings.kernel_size**2))
    return replace(free_space, kernels=Kernels(taps, whitening))
