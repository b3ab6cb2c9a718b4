"""What light meets in a tile, and so how its routes drift apart away from nominal conditions."""

from dataclasses import dataclass
from operator import add
from typing import NamedTuple

import numpy as np

from hwflow.chip.gds import NM_PER_UM
from hwflow.design.circuit import TWO_PI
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

    @property
    def amounts(self) -> np.ndarray:
        """How much it has of each thing that `_unit_phases_rad` lists."""
        ports = np.bincount(np.array(self.coupler_ports, int), minlength=4)
        own = self.drawn_nm / NM_PER_UM, self.bending_per_nm * NM_PER_UM, self.crossings
        return np.array([*own, *ports])


def _unit_phases_rad(
    models: DeviceModels, conditions: Conditions, errors: PhaseErrors
) -> np.ndarray:
    """On a last axis: a µm of guide, a unit of bending, a crossing, and each port of a coupler."""
    at_ports_rad = np.moveaxis(models.coupler.port_phases_rad(conditions), -1, 0)
    each = np.broadcast_arrays(
        models.guide.phase_rad(1.0, conditions),
        models.bend.curve_rad(1.0, conditions) + models.bend.error_rad(1.0, errors.bend_rad),
        models.crossing.phase_rad(conditions) + errors.crossing_rad,
        *(port_rad + errors.coupler_rad / 2 for port_rad in at_ports_rad),
    )
    return np.stack(each, axis=-1)


def unit_drifts_rad(
    models: DeviceModels, conditions: Conditions = NOMINAL, errors: PhaseErrors = NO_ERRORS
) -> np.ndarray:
    """How far those phases have moved from nominal. Any argument may hold arrays."""
    nominal_rad = _unit_phases_rad(models, NOMINAL, NO_ERRORS)
    return _unit_phases_rad(models, conditions, errors) - nominal_rad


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

    def drift(self, unit_rad: np.ndarray) -> Drift:
        """How far the routes have moved from nominal, within ±π, given `unit_drifts_rad`."""
        entering = np.array([path.amounts for path in self.entering])
        leaving = np.array([path.amounts - self.idle.amounts for path in self.leaving])
        return Drift(
            *((unit_rad @ each.T + np.pi) % TWO_PI - np.pi for each in (entering, leaving))
        )
