"""What turns the plates on a wafer into parts: a die for each, its opaque surround and the saw's
lanes. Every aperture lies in the middle of its die, so dies that share a mount are in line."""

import math
from dataclasses import dataclass

import gdstk

from hwflow.errors import InputError
from hwflow.masks.relief import note

OPAQUE_LAYER, DICING_LAYER = 300, 301
"""Above the layers of the most levels that a mask can have."""
DIE_STEP_UM = 1000
MAX_COORDINATE = 2**31 - 1


@dataclass(frozen=True)
class Die:
    """Points are x + iy, from the lower left corner of the aperture."""

    aperture: complex
    side_um: float
    lane_um: float

    @classmethod
    def around(
        cls, aperture: complex, marks: tuple[complex, complex], least_um: float, lane_um: float
    ) -> "Die":
        """A square of at least `least_um`, or as many whole millimetres as hold the marks."""
        reaches = [corner - aperture / 2 for corner in marks]
        needed_um = 2 * max(max(abs(reach.real), abs(reach.imag)) for reach in reaches)
        side_um = (
            least_um if least_um >= needed_um else math.ceil(needed_um / DIE_STEP_UM) * DIE_STEP_UM
        )
        return cls(aperture, side_um, lane_um)

    def shapes(self, grid_um: float) -> list[gdstk.Polygon]:
        """The opaque coat over all but the aperture, and the lanes round the die."""
        die, aperture = self._square(self.side_um), gdstk.rectangle(0j, self.aperture)
        with_lanes = self._square(self.side_um + 2 * self.lane_um)
        return [
            *gdstk.boolean(die, aperture, "not", grid_um, OPAQUE_LAYER),
            *gdstk.boolean(with_lanes, die, "not", grid_um, DICING_LAYER),
        ]

    def note(self) -> str:
        layers = {"opaque_layer": OPAQUE_LAYER, "dicing_layer": DICING_LAYER}
        return note(die_um=self.side_um, lane_um=self.lane_um, **layers)

    def places(self, count: int, grid_um: float) -> list[complex]:
        """Dies in rows, read from the top left. Neighbours share a lane."""
        step_um, across = self.side_um + self.lane_um, math.ceil(math.sqrt(count))
        if across * step_um > MAX_COORDINATE * grid_um:
            raise InputError(
                f"These plates span more than the {MAX_COORDINATE * grid_um / 1000:.0f} mm that "
                "GDS coordinates reach. Lower model.optics.size or masks.die_mm, or use hwflow "
                "export-masks."
            )
        return [step_um * complex(n % across, -(n // across)) for n in range(count)]

    def _square(self, side_um: float) -> gdstk.Polygon:
        half = side_um / 2 * (1 + 1j)
        return gdstk.rectangle(self.aperture / 2 - half, self.aperture / 2 + half)
