"""The kernels' regions on the camera of convolutional optics, and their pooling into cells."""

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.fourier import FourierLayout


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


def _triangles(cells: int, side: int) -> np.ndarray:
    """(cell, pixel) weights of a mean, which fall to zero at the next cell's centre."""
    in_cells = (np.arange(side) + 0.5) * cells / side - 0.5
    weights = (1 - abs(in_cells - np.arange(cells)[:, None])).clip(min=0)
    return weights / weights.sum(1, keepdims=True)
