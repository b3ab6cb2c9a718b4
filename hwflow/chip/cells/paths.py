"""What light meets in a tile, and so how its routes drift apart away from nominal conditions."""

from dataclasses import dataclass
from operator import add
from typing import NamedTuple

import numpy as np

from hwflow.chip.gds import NM_PER_UM
from hwflow.devices import NO_ERRORS, NOMINAL, Conditions, DeviceModels, PhaseErrors


@dataclass(frozen=True)
class Path:
    """A stretch of a route. Paths add, end to end."""

    drawn_nm: float = 0.0
    """Along its guides, and from port to port of its devices."""
    bending_per_nm: float = 0.0
    """∫curvature²·ds."""
    bend_db: float = 0.0
    crossings: int = 0
    coupler_ports: tuple[int, ...] = ()
    """Those that it passes, numbered in the PDK's order."""

    def __add__(self, other: "Path") -> "Path":
        return Path(*map(add, vars(self).values(), vars(other).values()))

    def guide_rad(self, models: DeviceModels, conditions: Conditions = NOMINAL) -> np.ndarray:
        """Its phase, but for what couplers and crossings add to a straight guide."""
        straight_rad = models.guide.phase_rad(self.drawn_nm / NM_PER_UM, conditions)
        return straight_rad + models.bend.curve_rad(self.bending_per_nm * NM_PER_UM, conditions)

    def phase_rad(
        self, models: DeviceModels, conditions: Conditions, errors: PhaseErrors
    ) -> np.ndarray:
        ports_rad = models.coupler.port_phases_rad(conditions)[..., list(self.coupler_ports)]
        return (
            self.guide_rad(models, conditions)
            + models.bend.error_rad(self.bending_per_nm * NM_PER_UM, errors.bend_rad)
            + self.crossings * (models.crossing.phase_rad(conditions) + errors.crossing_rad)
            + ports_rad.sum(axis=-1)
            + len(self.coupler_ports) * errors.coupler_rad / 2
        )


class Drift(NamedTuple):
    """Phases that an element gains on an idle wire. The last axis is its own wire, then the next.

    Its matrix becomes diag(e^{i·leaving_rad})·matrix·diag(e^{i·entering_rad}). An MZI's arms
    never drift apart. The wire next to an attenuator steps aside, and gains both of its phases.
    """

    entering_rad: np.ndarray
    leaving_rad: np.ndarray


@dataclass(frozen=True)
class Paths:
    """A tile's routes. Each pair is for an element's own wire, then the next."""

    idle: Path = Path()
    entering: tuple[Path, Path] = (Path(), Path())
    """From the tile's west edge into its first coupler, if it has one on that wire."""
    leaving: tuple[Path, Path] = (Path(), Path())
    """The rest, by the wire on which it leaves."""

    def drift(
        self,
        models: DeviceModels,
        conditions: Conditions = NOMINAL,
        errors: PhaseErrors = NO_ERRORS,
    ) -> Drift:
        """How far the routes have moved from nominal, within ±π. Any argument may hold arrays.

        >>> tiles[Kind.CROSSING].paths.drift(models, Conditions(width_shift_nm=5))
        """

        def moved_rad(path: Path) -> np.ndarray:
            nominal_rad = path.phase_rad(models, NOMINAL, NO_ERRORS)
            return path.phase_rad(models, conditions, errors) - nominal_rad

        entering_rad = np.stack([moved_rad(path) for path in self.entering], axis=-1)
        leaving_rad = np.stack([moved_rad(path) for path in self.leaving], axis=-1)
        leaving_rad -= moved_rad(self.idle)[..., None]
        return Drift(np.angle(np.exp(1j * entering_rad)), np.angle(np.exp(1j * leaving_rad)))
