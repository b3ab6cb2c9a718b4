"""One mask's heights, as every writer takes them."""

from dataclasses import dataclass

import numpy as np

from hwflow.design.free_space import FreeSpace
from hwflow.design.plate import Plate
from hwflow.errors import InputError


@dataclass(frozen=True, eq=False)
class Relief:
    number: int
    """From 1, along the beam."""
    heights_um: np.ndarray
    """As seen facing the relief, row 0 at the top."""
    levels_um: np.ndarray | None
    pitch_um: float
    plate: Plate
    depth_um: float | None = None
    """Of a relief with no levels. Unset, it is one wave deep."""

    @property
    def top_um(self) -> float:
        """The height of the untouched surface, from which depths are measured."""
        if self.levels_um is None:
            return self.depth_um or self.plate.wave_height_um
        return float(self.levels_um[-1])

    @property
    def tolerance_um(self) -> float:
        """How far a file's grey scale may leave a pixel from its height: never to another level."""
        step_um = np.inf if self.levels_um is None else np.diff(self.levels_um).min()
        return float(min(self.plate.wave_height_um / 32, 0.45 * step_um))

    @property
    def has_even_levels(self) -> bool:
        return self.levels_um is not None and np.allclose(
            self.levels_um, np.linspace(0, self.top_um, len(self.levels_um)), rtol=1e-9, atol=0
        )

    def levels(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's level, and each level's depth."""
        if self.levels_um is None:
            raise InputError("Polygons need masks with a few levels. Run hwflow quantize first.")
        between_um = (self.levels_um[1:] + self.levels_um[:-1]) / 2
        return np.searchsorted(between_um, self.heights_um), self.top_um - self.levels_um

    def note(self, **more: object) -> str:
        """What a file says about itself, so that it can be read with no other."""
        rows, columns = self.heights_um.shape
        return note(plate=self.number, rows=rows, columns=columns, pitch_um=self.pitch_um, **more)


def note(**values: object) -> str:
    """`hwflow key=value ...`, with lists joined by commas."""
    texts = {
        key: value if isinstance(value, str) else ",".join(f"{v:.10g}" for v in np.ravel([value]))
        for key, value in values.items()
    }
    return " ".join(["hwflow", *(f"{key}={text}" for key, text in texts.items())])


def reliefs(free_space: FreeSpace) -> list[Relief]:
    optics, plate, levels_rad = free_space.optics, free_space.plate, free_space.levels_rad
    levels_um = None if levels_rad is None else plate.height_um(levels_rad)
    return [
        Relief(number, heights_um, levels_um, optics.pitch_um, plate, optics.relief_depth_um)
        for number, heights_um in enumerate(free_space.heights_um, 1)
    ]
