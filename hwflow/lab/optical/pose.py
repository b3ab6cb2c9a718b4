"""Where the design's camera plane lies in a real camera's frames."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from hwflow.lab.optical.pictures import shrunk


@dataclass(frozen=True)
class Pose:
    """The plane is mirrored left to right or not, then turned, then scaled, then moved."""

    column: float
    row: float
    """Where the beam's axis falls, in the frame's pixels from its top left corner."""
    scale: float
    """Pixels of the frame along one pixel of the design's grid."""
    rotation_rad: float
    """Anticlockwise, with the frame's first row at the top."""
    is_mirrored: bool

    def offsets(self, right: Tensor, down: Tensor) -> tuple[Tensor, Tensor]:
        """Steps on the design's grid, as columns and rows of the frame."""
        right = -right if self.is_mirrored else right
        cos, sin = (self.scale * each(self.rotation_rad) for each in (math.cos, math.sin))
        return cos * right + sin * down, cos * down - sin * right

    def moved(self, right: float, down: float) -> "Pose":
        """With the axis this many pixels of the design's grid away."""
        columns, rows = self.offsets(torch.tensor(right), torch.tensor(down))
        return replace(self, column=self.column + float(columns), row=self.row + float(rows))

    def in_pixels_of(self, side: float) -> "Pose":
        """The same in a frame whose pixels are `side` times as large."""
        return replace(
            self, column=self.column / side, row=self.row / side, scale=self.scale / side
        )

    def rectified(self, frames: Tensor, shape: tuple[int, int], cell: float = 1) -> Tensor:
        """The mean of (frame, row, column) over each cell of a grid that is centred on the axis.

        A cell's side is `cell` pixels of the design's grid. Beyond the frame it is dark.
        """
        points = math.ceil(self.scale * cell)
        down, right = (
            (torch.arange(side * points) + 0.5 - side * points / 2) * cell / points
            for side in shape
        )
        columns, rows = self.offsets(right[None], down[:, None])
        height, width = frames.shape[1:]
        places = torch.stack([(self.column + columns) / width, (self.row + rows) / height], -1)
        sampled = functional.grid_sample(frames[None], 2 * places[None] - 1, align_corners=False)
        return shrunk(sampled[0], points)
