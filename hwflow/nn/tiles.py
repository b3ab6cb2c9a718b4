"""The kernels' regions on the camera of convolutional optics, and their pooling into cells."""

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.fourier import FourierLayout

MEANS_RATE = 0.1
"""The share by which each batch moves the regions' means towards its own."""


class Tiles(nn.Module):
    """Pooling is linear, so with the layer behind it, it is still one linear map of the frame."""

    pixels: Tensor
    pooling: Tensor

    def __init__(self, layout: FourierLayout) -> None:
        super().__init__()
        self.layout, side = layout, layout.tile_side
        numbers = np.arange(layout.camera_side**2).reshape(layout.camera_side, -1)
        regions = np.array([numbers[y : y + side, x : x + side] for y, x in layout.tile_corners])
        self.register_buffer("pixels", torch.tensor(regions.ravel()), persistent=False)
        pooling = torch.tensor(_triangles(layout.cells, side)).float()
        self.register_buffer("pooling", pooling, persistent=False)

    def cropped(self, frames: Tensor) -> Tensor:
        """Of (batch, camera pixels), each kernel's region in turn, row by row."""
        return frames.index_select(1, self.pixels)

    def pooled(self, readings: Tensor) -> Tensor:
        """The cells of each region in turn, row by row, from what `cropped` gives."""
        side = self.layout.tile_side
        if self.layout.cells == side:
            return readings
        across = readings.reshape(-1, side) @ self.pooling.T
        down = across.view(-1, side, self.layout.cells).mT.reshape(-1, side) @ self.pooling.T
        return down.view(-1, self.layout.cells, self.layout.cells).mT.reshape(len(readings), -1)


class RegionMeans(nn.Module):
    """The usual reading of each region, which the linear layer's inputs are counted from.

    Some regions are always brighter than others. Left in, that would turn every update of the
    kernels or the weights into a shift of all scores, and training would have to be far slower.
    """

    means: Tensor
    is_known: Tensor

    def __init__(self, regions: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.ones(regions, 1))
        self.register_buffer("is_known", torch.zeros(()))

    def forward(self, relative: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """The (batch, readings) less their regions' means. Training moves those means.

        They start at 1, as in a design's formula. Their first move is made up for in `bias`, so
        that a trained layer goes on from the scores that it gave.
        """
        regions = relative.unflatten(1, (len(self.means), -1))
        if not (self.training and torch.is_grad_enabled()):
            return (regions - self.means).flatten(1)
        own = regions.mean((0, 2))[:, None]
        with torch.no_grad():
            first = 1 - self.is_known
            self.means.lerp_(own.float(), first.clamp(min=MEANS_RATE))
            bias += first * self.shift_of_scores(weight)
            self.is_known.fill_(1)
        # The kernels' gradient must know that a change in a region's mean will be taken out.
        return (regions - (self.means + own - own.detach())).flatten(1)

    def shift_of_scores(self, weight: Tensor) -> Tensor:
        """What counting from these means, and not from 1, takes off each score."""
        return (weight.unflatten(1, (len(self.means), -1)) * (self.means - 1)).sum((1, 2))


def _triangles(cells: int, side: int) -> np.ndarray:
    """(cell, pixel) weights of a mean, which fall to zero at the next cell's centre."""
    in_cells = (np.arange(side) + 0.5) * cells / side - 0.5
    weights = (1 - abs(in_cells - np.arange(cells)[:, None])).clip(min=0)
    return weights / weights.sum(1, keepdims=True)
