"""The two ends of a mask stack: images into light, and light into numbers."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hwflow.config.optics import Optics
from hwflow.design.fourier import FourierLayout
from hwflow.design.free_space import DARK, FreeSpace, input_zoom
from hwflow.nn.diffraction import phasor, subdivide
from hwflow.nn.tiles import Tiles


def grey_values(images: Tensor, optics: Optics) -> Tensor:
    """The values from 0 to 1 that the input modulator is given."""
    if not optics.normalize_contrast:
        return images
    spread, mean = torch.std_mean(images, (-2, -1), correction=0, keepdim=True)
    return (0.5 + 0.25 * (images - mean) / (spread + 1e-6)).clamp(0, 1)


def illuminate(grey: Tensor, optics: Optics) -> Tensor:
    """The input field: each image resized, encoded and centred in every tile, dark around it."""
    if optics.convolution:
        return _encoded(_on_grey_border(grey, optics), optics).to(torch.complex64)
    tiles = optics.input_tiles
    field = _encoded(_resized(grey, input_zoom(optics, grey.shape[-2:])), optics)
    if tiles > 1:
        field = centred(field, *(side // tiles for side in optics.shape)).repeat(1, tiles, tiles)
    return subdivide(centred(field, *optics.shape), optics.oversample).to(torch.complex64)


def launched_power(grey: Tensor, optics: Optics) -> Tensor:
    """The light that leaves the input for each image, where a fully lit pixel has 1."""
    a_sample_a_pixel = optics.model_copy(update={"oversample": 1})
    return intensity(illuminate(grey, a_sample_a_pixel)).sum((-2, -1))


def _resized(grey: Tensor, zoom: float) -> Tensor:
    shown = [max(1, round(side * zoom)) for side in grey.shape[-2:]]
    return functional.interpolate(grey[:, None], shown, mode="bilinear", antialias=zoom < 1)[:, 0]


def _encoded(grey: Tensor, optics: Optics) -> Tensor:
    return phasor(optics.phase_range_rad * grey) if optics.encoding == "phase" else grey


def _on_grey_border(grey: Tensor, optics: Optics) -> Tensor:
    """The lit square of convolutional optics: each image, surrounded by its own mean grey."""
    assert optics.input_size
    shown = _resized(grey, optics.input_size / max(grey.shape[-2:]))
    mean, side = shown.mean((-2, -1), keepdim=True), FourierLayout(optics).lit_px
    lit = centred(shown - mean, side, side) + mean
    if optics.encoding == "phase":
        return lit
    # Half the grey along each axis, and so a quarter in the corners.
    shares = functional.pad(grey.new_ones(side - 2), (1, 1), value=0.5)
    return lit * torch.outer(shares, shares)


def centred(field: Tensor, rows: int, columns: int) -> Tensor:
    """In the middle of a dark plane of this size."""
    tall, wide = rows - field.shape[-2], columns - field.shape[-1]
    return functional.pad(field, (wide // 2, wide - wide // 2, tall // 2, tall - tall // 2))


class _Intensity(torch.autograd.Function):
    """|field|², with one pass over the field for its gradient where autograd takes several."""

    @staticmethod
    def forward(ctx: Any, field: Tensor) -> Tensor:
        ctx.save_for_backward(field)
        return (field.real * field.real).addcmul_(field.imag, field.imag)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return ctx.saved_tensors[0] * (2 * gradient)


def intensity(field: Tensor, binning: int = 1) -> Tensor:
    """The mean of |field|² over squares of `binning` samples."""
    samples = _Intensity.apply(field)
    return samples if binning == 1 else functional.avg_pool2d(samples[:, None], binning)[:, 0]


class Readout(nn.Module):
    """Detectors and the electronics behind them, by `design.free_space.FORMULAS`.

    Dividing by the mean reading makes the outputs independent of the laser's power. It scales
    all of a sample's scores alike, so a hybrid's decision is still that of one linear layer.
    """

    regions: Tensor

    def __init__(self, free_space: FreeSpace) -> None:
        super().__init__()
        self.kind, self.optics = free_space.readout, free_space.optics
        # A step of the optimiser then moves the scores alike on a camera of any size.
        is_hybrid = self.kind == "hybrid"
        self.unit = 2.0 ** -round(math.log2(free_space.weight.shape[-1]) / 2) if is_hybrid else 1.0
        self.weight = nn.Parameter(torch.tensor(free_space.weight / self.unit).float())
        if free_space.detectors is None:
            self.bias = nn.Parameter(torch.tensor(free_space.bias).float())
        else:
            pixels = np.arange(math.prod(self.optics.shape)).reshape(self.optics.shape)
            regions = [pixels[y : y + side, x : x + side] for y, x, side in free_space.detectors]
            self.register_buffer("regions", torch.tensor(np.array(regions)), persistent=False)
        self.tiles = Tiles(FourierLayout(self.optics)) if self.optics.convolution else None

    @property
    def has_camera(self) -> bool:
        return self.kind in ("hybrid", "pooled")

    def detect(self, field: Tensor) -> Tensor:
        """The power on each camera pixel or detector, where a fully lit mask pixel has 1."""
        side = self.tiles.layout.window_px if self.tiles else self.optics.shape[1]
        oversample = field.shape[-1] // side
        if self.has_camera:
            binning = self.optics.binning
            return intensity(field, binning * oversample).flatten(1) * binning**2
        pixels = intensity(field, oversample).flatten(1)
        seen = pixels.index_select(1, self.regions.flatten())
        return seen.unflatten(1, (len(self.regions), -1)).sum(2)

    def read_pixels(self, power: Tensor) -> Tensor:
        """Of what `detect` gives, the values that the electronics use."""
        return self.tiles.cropped(power) if self.tiles else power

    def relative(self, power: Tensor) -> Tensor:
        """The values that the weights multiply, from what `detect` gives."""
        return self.relative_of_read(self.read_pixels(power))

    def relative_of_read(self, read: Tensor) -> Tensor:
        """The same, from what `read_pixels` gives."""
        reading = read + DARK
        if self.kind == "differential":
            positive, negative = reading[:, 0::2], reading[:, 1::2]
            return (positive - negative) / (positive + negative)
        if self.has_camera and self.optics.response == "sqrt":
            reading = reading.sqrt()
        if self.tiles:
            reading = self.tiles.pooled(reading)
        return reading * reading.mean(1, keepdim=True).reciprocal()

    def forward(self, power: Tensor) -> Tensor:
        return self.weigh(self.read_pixels(power))

    def weigh(self, read: Tensor) -> Tensor:
        """The outputs, from what `read_pixels` gives."""
        relative = self.relative_of_read(read)
        if self.kind == "hybrid":
            return functional.linear(relative - 1, self.weight * self.unit, self.bias)
        return self.weight * relative + (self.bias if self.has_camera else 0)

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The weight and bias as a design holds them."""
        weight = self.weight.numpy(force=True).astype(float) * self.unit
        return weight, self.bias.numpy(force=True).astype(float) if self.has_camera else np.zeros(0)
