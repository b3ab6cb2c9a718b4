"""Pictures of the light on the camera's plane, and the electronics' readings of them."""

import torch
from torch import Tensor
from torch.nn import functional

from hwflow.design.bench_layout import camera_grid
from hwflow.design.free_space import FreeSpace
from hwflow.nn.diffraction import subdivide
from hwflow.nn.mounting import with_flaws
from hwflow.nn.optical_path import AnyExposure, exposure_through
from hwflow.nn.transducers import Readout, grey_values, illuminate, intensity

SAMPLES_AT_ONCE = 1 << 22


class _EverySample(Readout):
    """A detector for each sample of the field."""

    def detect(self, field: Tensor) -> Tensor:
        return intensity(field)


class MountedMasks:
    """A stack's light at `oversample` samples a pixel, with its masks out of place."""

    def __init__(self, stack: FreeSpace, oversample: int) -> None:
        self.stack, self.grid = stack, camera_grid(stack)
        self._lines = [
            (lit, exposure_through(lit, _EverySample(stack), oversample, is_sliced=True))
            for lit in stack.by_wavelength
        ]
        self.fineness = oversample * (stack.optics.binning if stack.optics.convolution else 1)
        """Samples of a picture along one pixel of the camera's grid."""
        samples = self.grid.rows * self.grid.columns * self.fineness**2
        self.images_at_once = max(1, SAMPLES_AT_ONCE // samples)

    @torch.no_grad()
    def pictures(self, images: Tensor, fault: Tensor, expected_images: int = 0) -> Tensor:
        """The intensity as (image, row, column). `fault` is as `draw_fault` gives it.

        Complex `images` are fields on the input's grid, and real ones are shown as in the design.
        `expected_images` will pass these same masks in all, which decides the quickest method.
        """
        first, *others = (_picture(*line, images, fault, expected_images) for line in self._lines)
        return sum(others, first) / len(self._lines) if others else first


def _picture(
    stack: FreeSpace, exposure: AnyExposure, images: Tensor, fault: Tensor, expected_images: int
) -> Tensor:
    """At one wavelength."""
    passage, offsets_um = exposure.passage, fault[:, :3]
    heights_rad = torch.tensor(stack.heights_rad).float() * (1 + fault[:, 3, None, None])
    screens = with_flaws(passage.screens(heights_rad), heights_rad, fault, stack)
    optics = passage.optics
    if images.is_complex():
        field = images if optics.convolution else subdivide(images, optics.oversample)
    elif optics.convolution:
        field = illuminate(grey_values(images, optics), optics)
    else:
        return exposure.power(grey_values(images, optics), screens, offsets_um, expected_images)
    return intensity(passage.transmit(field, screens, offsets_um))


def readings_of(pictures: Tensor, readout: Readout) -> Tensor:
    """What `Readout.weigh` takes, from (image, row, column) on the camera's grid."""
    if readout.optics.convolution:
        return readout.read_pixels(pictures.flatten(1))
    return readout.detect(pictures.clamp(min=0).sqrt().to(torch.complex64))


def shrunk(pictures: Tensor, factor: int) -> Tensor:
    """Means over squares of `factor` samples."""
    return pictures if factor == 1 else functional.avg_pool2d(pictures[:, None], factor)[:, 0]


def _gaussian_rows(length: int, sigma: float, step: int = 1) -> Tensor:
    """A matrix that blurs `length` samples by `sigma` of them, and averages every `step`."""
    places = torch.arange(length).float()
    weights = (-0.5 * ((places[:, None] - places) / max(sigma, 0.05)) ** 2).exp()
    return (weights / weights.sum(1, keepdim=True)).view(-1, step, length).mean(1)


def blurred(pictures: Tensor, sigma: float, step: int = 1) -> Tensor:
    """(image, row, column) under a Gaussian of `sigma` samples, then shrunk by `step`."""
    down, across = (_gaussian_rows(length, sigma, step) for length in pictures.shape[1:])
    return down @ pictures @ across.T
