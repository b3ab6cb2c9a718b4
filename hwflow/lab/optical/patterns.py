"""The pictures that a display shows, so that the light behind it is the design's input field."""

import math
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from hwflow.config.instruments import Display
from hwflow.data.images import grey_pixels
from hwflow.design.bench_layout import input_grid
from hwflow.design.free_space import FreeSpace
from hwflow.errors import InputError
from hwflow.nn.transducers import grey_values, illuminate

WHITE = 255
FEWEST_MIRRORS = 4
"""Along the side of one input pixel, which then has 17 amplitudes."""


class Patterns:
    """Turns images into a display's frames, as seen from the camera. The field is in the middle.

    Example:
        >>> Patterns(design.free_space, Display(kind="dmd", pitch_um=2)).write(image, Path("7.png"))
    """

    def __init__(self, stack: FreeSpace, display: Display) -> None:
        self._optics = stack.optics.model_copy(update={"oversample": 1})
        self._display, grid = display, input_grid(stack)
        default_um = grid.pitch_um / (FEWEST_MIRRORS if display.kind == "dmd" else 1)
        self.pitch_um = display.pitch_um or default_um
        self._grouped = round(grid.pitch_um / self.pitch_um)
        least = FEWEST_MIRRORS if display.kind == "dmd" else 1
        if self._grouped < least or not math.isclose(
            self._grouped * self.pitch_um, grid.pitch_um, rel_tol=1e-3
        ):
            raise InputError(
                f"An input pixel of {grid.pitch_um:g} µm must be a whole number of the display's, "
                f"and at least {least}. Change the relay's magnification so that display.pitch_um "
                f"is {default_um:g}, or a whole part of it."
            )
        if display.kind == "dmd" and self._optics.encoding == "phase":
            raise InputError("A DMD shows amplitudes, and this design's input is a phase.")
        needed = grid.rows * self._grouped, grid.columns * self._grouped
        self.shape = display.rows or needed[0], display.columns or needed[1]
        if self.shape[0] < needed[0] or self.shape[1] < needed[1]:
            raise InputError(
                f"The input takes {needed[0]} rows and {needed[1]} columns of the display, which "
                f"has {self.shape[0]} and {self.shape[1]}."
            )
        self._top, self._left = (np.subtract(self.shape, needed) // 2).tolist()
        self._in_use = np.s_[self._top : self._top + needed[0], self._left : self._left + needed[1]]
        self._across = np.s_[:, :: -1 if display.mirror else 1]

    def write(self, image: np.ndarray | None, path: Path) -> None:
        """Write the pattern of an image from 0 to 1, or with None a dark one."""
        field = np.zeros(self.shape, complex)
        if image is not None:
            grey = grey_values(torch.from_numpy(image)[None].float(), self._optics)
            shown = illuminate(grey, self._optics)[0].numpy()
            field[self._in_use] = shown.repeat(self._grouped, 0).repeat(self._grouped, 1)
        Image.fromarray(self._greys(field)[self._across]).save(path)

    def field_of(self, path: Path, image_shape: tuple[int, ...]) -> Tensor:
        """The field that the display makes of a pattern's file, on the input's grid.

        The relay is taken to average over each input pixel, and to stop all of the chequerboard.
        """
        display, greys = self._display, grey_pixels(path.read_bytes(), str(path))
        if greys is None or greys.shape != self.shape:
            rows, columns = self.shape
            raise InputError(f"{path} is no pattern of {rows} rows and {columns} columns.")
        greys = greys[self._across][self._in_use].astype(float)
        if self._optics.encoding == "amplitude":
            passed = (greys / WHITE) ** (display.gamma / 2)
        else:
            sign = 1 if display.delay_rises_with_grey else -1
            passed = np.exp(1j * sign * math.tau * greys / display.two_pi_grey)
        is_lit = illuminate(torch.ones(1, *image_shape), self._optics)[0] != 0
        by_pixel = passed.reshape(len(is_lit), self._grouped, -1, self._grouped)
        return torch.tensor(by_pixel.mean((1, 3)), dtype=torch.complex64) * is_lit

    def _greys(self, field: np.ndarray) -> np.ndarray:
        display, (rows, columns) = self._display, np.indices(self.shape, sparse=True)
        if display.kind == "dmd":
            # Switching mirrors in time would average power. The field needs them averaged in space.
            in_pixel = (rows - self._top) % self._grouped, (columns - self._left) % self._grouped
            return abs(field) > _thresholds(self._grouped)[in_pixel]
        if self._optics.encoding == "amplitude":
            return np.rint(WHITE * abs(field).clip(max=1) ** (2 / display.gamma)).astype(np.uint8)
        # A chequerboard of half a wave sends the light that should be dark past the relay's iris.
        waves = np.where(abs(field) > 0.5, np.angle(field) / math.tau, (rows + columns) % 2 / 2)
        waves = waves if display.delay_rises_with_grey else -waves
        return (np.rint(waves * display.two_pi_grey) % display.two_pi_grey).astype(np.uint8)


def _thresholds(side: int) -> np.ndarray:
    """The amplitude at which each mirror of a pixel turns on. Those that are on lie spread out."""
    plastic_number = 1.324718  # Its powers make the most even lattice in two dimensions.
    rows, columns = np.indices((side, side))
    order = ((rows / plastic_number + columns / plastic_number**2) % 1).argsort(None).argsort()
    return (order.reshape(side, side) + 0.5) / side**2
