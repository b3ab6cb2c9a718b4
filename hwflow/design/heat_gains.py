"""The phase that a wire has gained from a die's heaters, by each of many points along it.

Heat fades within a few millimetres. A heater further west than that has given all that it will, and
one further east has given nothing, so the work grows with the heaters and not with their square.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hwflow.devices.heater import Heater as HeaterModel

_SAME_WIRE_UM = 1e-6


@dataclass(frozen=True, eq=False)
class Sources:
    """The heaters of a die. Shares are of each one's phase, and leave out what lies under it."""

    x_um: np.ndarray
    y_um: np.ndarray
    model: HeaterModel
    length_um: float

    @property
    def reach_um(self) -> float:
        return self.model.reach_um + self.length_um / 2

    def so_far(self, across_um: np.ndarray, along_um: np.ndarray | float) -> np.ndarray:
        """What a wire from the far west has gained by a place, given from a heater's centre."""
        half_um = self.length_um / 2
        under = self.model.crosstalk_between(0.0, -half_um, np.clip(along_um, -half_um, half_um))
        passing = self.model.crosstalk_between(across_um, -np.inf, along_um)
        return passing - (across_um < _SAME_WIRE_UM) * under

    def between(self, y_um: float, west_um: float, east_um: float) -> np.ndarray:
        """(heaters,) what a wire gains between two places."""
        across_um = np.abs(y_um - self.y_um)
        at_west, at_east = (self.so_far(across_um, x_um - self.x_um) for x_um in (west_um, east_um))
        return at_east - at_west

    def along(self, middles_um: np.ndarray, lengths_um: np.ndarray) -> np.ndarray:
        """(heaters,) what level pieces of guide gain together. Their middles are x + iy."""
        reach_um = self.reach_um + lengths_um / 2
        west_um, east_um = middles_um.real - reach_um, middles_um.real + reach_um
        near = np.flatnonzero((west_um.min() < self.x_um) & (self.x_um < east_um.max()))
        near_um = self.x_um[near]
        piece, among = np.nonzero((west_um[:, None] < near_um) & (near_um < east_um[:, None]))
        heater = near[among]
        along_um, half_um = middles_um.real[piece] - self.x_um[heater], lengths_um[piece] / 2
        across_um = np.abs(middles_um.imag[piece] - self.y_um[heater])
        gained = self.model.crosstalk_between(across_um, along_um - half_um, along_um + half_um)
        return np.bincount(heater, gained, len(self.x_um))


class _Column(NamedTuple):
    """Points with one x, the heaters within reach, and the (points, heaters) shares."""

    points: slice
    heaters: slice
    shares: np.ndarray


class Gains:
    """From the heaters' phases to those gained by some points, which are sorted from west to east.

    Within this class, the heaters are sorted from west to east too.
    """

    def __init__(self, sources: Sources, x_um: np.ndarray, y_um: np.ndarray) -> None:
        self._order = np.argsort(sources.x_um, kind="stable")
        heater_x_um = sources.x_um[self._order]
        # Wires and heaters lie on a lattice, so few of the distances between them are distinct.
        wires_um, self._wire = np.unique(y_um, return_inverse=True)
        rows_um, row = np.unique(sources.y_um[self._order], return_inverse=True)
        apart_um = np.abs(wires_um[:, None] - rows_um).round(6)
        across_um, across = np.unique(apart_um, return_inverse=True)
        across = across.reshape(apart_um.shape)[:, row]
        self._in_all = sources.so_far(across_um, np.inf)[across]
        """(wires, heaters) what each gives once it is passed."""
        self._added: list[tuple[int, np.ndarray]] = []
        self._columns = []
        for start, stop in pairwise([*np.unique(x_um, return_index=True)[1], len(x_um)]):
            window_um = x_um[start] + np.array([-1, 1]) * sources.reach_um
            near = slice(*np.searchsorted(heater_x_um, window_um))
            along_um, along = np.unique(x_um[start] - heater_x_um[near], return_inverse=True)
            table = sources.so_far(across_um[:, None], along_um).astype(np.float32)
            shares = table[across[self._wire[start:stop], near], along]
            self._columns.append(_Column(slice(start, stop), near, shares))

    def add(self, point: int, shares: np.ndarray) -> None:
        """Let a point gain these further shares, one for each heater."""
        self._added.append((point, shares))

    def phases_rad(self, drive_rad: np.ndarray) -> np.ndarray:
        """(points,) with each heater at its phase."""
        sorted_rad, gained_rad = drive_rad[self._order], np.zeros(len(self._wire))
        passed_rad = np.pad(np.cumsum(self._in_all * sorted_rad, axis=1), [(0, 0), (1, 0)])
        for points, near, shares in self._columns:
            from_near_rad = shares @ sorted_rad[near].astype(shares.dtype)
            gained_rad[points] = passed_rad[self._wire[points], near.start] + from_near_rad
        for point, shares in self._added:
            gained_rad[point] += shares @ drive_rad
        return gained_rad

    def shares(self, heaters: np.ndarray) -> np.ndarray:
        """(points, heaters) for a radian on each of these heaters."""
        place = np.argsort(self._order)[heaters]
        in_all = self._in_all[:, place]
        found = np.empty((len(self._wire), len(heaters)), np.float32)
        for points, near, shares in self._columns:
            found[points] = in_all[self._wire[points]] * (place < near.start)
            is_near = (near.start <= place) & (place < near.stop)
            found[points, is_near] = shares[:, place[is_near] - near.start]
        for point, shares in self._added:
            found[point] += shares[heaters]
        return found
