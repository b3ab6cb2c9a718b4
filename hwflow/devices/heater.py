"""The heater: the power that it needs, and the phase that its heat gives to other guides."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hwflow.config.pdk import Pdk
from hwflow.devices import problems
from hwflow.devices.conditions import Values
from hwflow.devices.guide import Guide
from hwflow.devices.model import Model, Source

_SCALE_UM = 0.5
_STEP = 0.025
_GRID_UM = _SCALE_UM * np.sinh(_STEP * np.arange(500))
"""Distances out to 65 mm: evenly spaced near zero, and in proportion far from it."""
NEGLIGIBLE_SHARE = 1e-6
_STRIPS = 15
"""A heater's width is summed as this many lines."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Heater(Model):
    """A heater over a guide. Distances are between centre lines, and shares are of its phase.

    Its own guide gets that phase by definition. A distance of zero therefore serves only for
    what the same line gains well beyond the heater's ends.
    """

    power_per_pi_mw: float
    """As stated by the template."""
    simulated_power_per_pi_mw: float
    shares: np.ndarray
    """What a guide gains from abreast of the heater's centre, by distance across and along."""

    def crosstalk(self, distance_um: Values) -> np.ndarray:
        """The share that an endless parallel guide gets."""
        return self.crosstalk_between(distance_um, -np.inf, np.inf)

    def crosstalk_between(
        self, distance_um: Values, start_um: Values, end_um: Values
    ) -> np.ndarray:
        """The part of that gained between two places, counted along from the heater's centre."""
        across = _place_on_grid(distance_um)
        return self._from_centre(*across, end_um) - self._from_centre(*across, start_um)

    @cached_property
    def reach_um(self) -> float:
        """The distance beyond which an endless guide gains a negligible share."""
        felt = np.flatnonzero(2 * self.shares[:, -1] > NEGLIGIBLE_SHARE)
        return float(_GRID_UM[felt].max(initial=0))

    def _from_centre(self, row: np.ndarray, down: np.ndarray, along_um: Values) -> np.ndarray:
        column, right = _place_on_grid(along_um)
        corner, row_length = row * len(_GRID_UM) + column, len(_GRID_UM)
        near, far = (
            (1 - right) * self.shares.take(at) + right * self.shares.take(at + 1)
            for at in (corner, corner + row_length)
        )
        return np.sign(along_um) * ((1 - down) * near + down * far)


def _place_on_grid(distance_um: Values) -> tuple[np.ndarray, np.ndarray]:
    """The grid's point below a distance, and the fraction of the way to the next."""
    place = np.minimum(np.arcsinh(np.abs(distance_um) / _SCALE_UM) / _STEP, len(_GRID_UM) - 1)
    below = np.minimum(place.astype(int), len(_GRID_UM) - 2)
    return below, place - below


def _integral(rows: np.ndarray) -> np.ndarray:
    """Of each row, from zero to each point of the grid."""
    areas = (rows[:, 1:] + rows[:, :-1]) / 2 * np.diff(_GRID_UM)
    return np.pad(np.cumsum(areas, axis=1), [(0, 0), (1, 0)])


def _warming_k_um_per_mw(pdk: Pdk) -> np.ndarray:
    """∫ΔT·dx along a guide, by its distance across and the distance along it."""
    point = problems.heat(pdk).figures()
    log_radius, log_warming = np.log(point["radius_um"]), np.log(point["warming_k_per_mw"])
    radius_um = np.maximum(np.hypot(_GRID_UM[:, None], _GRID_UM), point["radius_um"][0])
    of_point = np.exp(np.interp(np.log(radius_um), log_radius, log_warming, right=-np.inf))

    # Integrating once runs along the guide, and again along the heater.
    length_um, once = pdk.heater.length_um, _integral(of_point)
    along_um = np.minimum(_GRID_UM, _GRID_UM[-1] - length_um)
    from_ends_um = along_um + length_um / 2, np.abs(along_um - length_um / 2)
    twice = _integral(once)
    far_end, near_end = (
        np.array([np.interp(at, _GRID_UM, row) for row in twice]) for at in from_ends_um
    )
    of_line = (far_end - near_end) / length_um

    offsets_um = ((np.arange(_STRIPS) + 0.5) / _STRIPS - 0.5) * pdk.heater.width_um
    total = np.zeros_like(of_line)
    for offset_um in offsets_um:
        row, down = _place_on_grid(_GRID_UM - offset_um)
        total += (1 - down[:, None]) * of_line[row] + down[:, None] * of_line[row + 1]
    return total / _STRIPS


def heater_model(pdk: Pdk, guide: Guide) -> Heater:
    """The phase at a distance follows from the power spent, so its share scales with Pπ."""
    rad_per_mw = guide.wavenumber() * guide.dn_dt_per_k * _warming_k_um_per_mw(pdk)
    stated_mw, simulated_mw = pdk.heater.power_per_pi_mw, math.pi / float(2 * rad_per_mw[0, -1])
    shares = rad_per_mw * stated_mw / math.pi
    notes = [
        f"heater.power_per_pi_mw, {stated_mw:g}, is used. The solver gives {simulated_mw:.1f}."
    ]
    if (stated := pdk.variation.thermal_crosstalk) is not None:
        next_guide = 2 * np.interp(pdk.waveguide.pitch_um, _GRID_UM, shares[:, -1])
        shares *= stated / max(next_guide, 1e-30)
        notes.append(
            f"Crosstalk is scaled to variation.thermal_crosstalk, {stated:.1%}, at the next "
            f"guide. The solver gives {next_guide:.1%}, which is used if that key is deleted."
        )
    return Heater(
        source=Source.SOLVER,
        trust="Heat flow in three dimensions, in a die with no edges on an ideal heat sink: "
        "crosstalk is good to about 10%, and the simulated Pπ to about 30%.",
        notes=tuple(notes),
        power_per_pi_mw=stated_mw,
        simulated_power_per_pi_mw=simulated_mw,
        shares=shares,
    )
