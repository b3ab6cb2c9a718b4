"""A mask stack whose result is the light in a window of its last plane."""

import math
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor, nn

from hwflow.config.optics import Optics
from hwflow.design.free_space import FreeSpace
from hwflow.nn.detected import DetectedNet
from hwflow.nn.diffraction import subdivide
from hwflow.nn.exposure import SAMPLES_AT_ONCE
from hwflow.nn.free_space import FreeSpaceNet
from hwflow.nn.kernels import KernelNet
from hwflow.nn.relief import ReliefNet
from hwflow.nn.transducers import DARK, centred, grey_values, illuminate, intensity


def stack_model(free_space: FreeSpace) -> DetectedNet:
    """The torch model of a stack, whatever is behind it."""
    if free_space.kernels:
        return KernelNet(free_space)
    return WindowNet(free_space) if free_space.window else FreeSpaceNet(free_space)


def made_model(free_space: FreeSpace, oversample: int, images: int) -> nn.Module:
    """A stack of given heights, with flat pixels and its real thickness, for so many `images`."""
    if free_space.window:
        return WindowNet(replace(free_space, relief_oversample=oversample)).eval()
    return ReliefNet(free_space, oversample, images)


class WindowNet(FreeSpaceNet):
    """Images or fields (batch, rows, columns) in, and (batch, wavelengths, *window) out.

    The outputs follow `design.free_space.FORMULAS`, and include what the plates' faces reflect.
    """

    def forward(self, images: Tensor, fault: Tensor | None = None) -> Tensor:
        beams = self._beams(fault)
        optics = self._exposure.optics
        at_once = SAMPLES_AT_ONCE // (math.prod(optics.shape) * optics.oversample**2)
        parts = []
        for part in images.split(max(1, at_once)):
            entering, seen = self._entering(part, optics), []
            for exposure, screens, offsets_um in beams:
                passed = exposure.passage.plate.transmission ** (optics.layers / 2)
                leaving = passed * exposure.passage.transmit(entering, screens, offsets_um)
                seen.append(self._in_window(leaving, entering, optics))
            parts.append(torch.stack(seen, 1))
        outputs, self.penalty = torch.cat(parts), None
        if self.training and self.optics.efficiency_weight:
            share = self._share_in_window(outputs, images)
            self.penalty = -self.optics.efficiency_weight * (share + DARK).log().mean()
        return outputs

    def efficiency(self, images: Tensor) -> Tensor:
        """The share of each input's light that reaches the window."""
        return self._share_in_window(self(images), images)

    def _share_in_window(self, outputs: Tensor, inputs: Tensor) -> Tensor:
        if not outputs.is_complex():
            return outputs.sum((2, 3)).mean(1)
        return intensity(outputs).sum((2, 3)).mean(1) / intensity(inputs).sum((1, 2))

    def _entering(self, samples: Tensor, optics: Optics) -> Tensor:
        if self.source.readout == "field":
            fields = centred(samples.to(torch.complex64), *optics.shape)
            return subdivide(fields, optics.oversample)
        grey = grey_values(samples, optics)
        # A grey value is an intensity on both planes, so that an image can be its own target.
        return illuminate(grey.sqrt() if optics.encoding == "amplitude" else grey, optics)

    def _in_window(self, leaving: Tensor, entering: Tensor, optics: Optics) -> Tensor:
        assert self.source.window
        if self.source.readout == "field":
            # What varies within a pixel overlaps no target, and so is lost.
            count = optics.oversample
            pixels = leaving.unflatten(2, (-1, count)).unflatten(1, (-1, count)).mean((2, 4))
            return _central(pixels, *self.source.window)
        down, across = _area_weights(optics, self.source.window, leaving.device)
        with torch.autocast(leaving.device.type, enabled=False):
            light = down @ intensity(leaving) @ across.T
        return light / (intensity(entering).sum((1, 2), keepdim=True) + DARK)


def _central(planes: Tensor, rows: int, columns: int) -> Tensor:
    """The part that `centred` would have padded to the whole."""
    top, left = (planes.shape[-2] - rows) // 2, (planes.shape[-1] - columns) // 2
    return planes[..., top : top + rows, left : left + columns]


@cache
def _area_weights(optics: Optics, window: tuple[int, int], device: torch.device) -> list[Tensor]:
    """Down and across, the share of each sample that lies in each of the image's pixels."""
    zoom = min(room / side for room, side in zip(optics.shape, window, strict=True))
    if size := optics.output_size or optics.input_size:
        zoom = min(zoom, size / max(window))
    weights = []
    for room, side in zip(optics.shape, window, strict=True):
        shown = max(1, round(side * zoom))
        edges = ((room - shown) // 2 + torch.linspace(0, shown, side + 1)) * optics.oversample
        passed = (edges[:, None] - torch.arange(room * optics.oversample)).clamp(0, 1)
        weights.append(passed.diff(dim=0).to(device))
    return weights
