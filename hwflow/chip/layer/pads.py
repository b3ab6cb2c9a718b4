"""A row of pads, and the channel in which leads spread out to reach it.

Pads stand in stacks, and the lead to a far one passes west of the nearer ones. Leads keep their
order, so none cross. Distances `outward` are y for a north row and −y for a south one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hwflow.chip.cells.heater import Metal
from hwflow.chip.gds import Box, bounds, nm
from hwflow.chip.layer.channel import jog_levels, levels_needed, nearest_places, staircase
from hwflow.chip.layer.wiring import Leads

CORNER_SAVING = 0.44
"""Current cuts a corner, so the square there counts as 0.56 of one."""


@dataclass(frozen=True, eq=False)
class PadRow:
    metal: Metal
    leads: Leads
    is_north: bool
    rows: int
    """The most pads in a stack."""
    window: tuple[int, int]
    """The westmost place for a stack's centre, and how far east the last should lie at most."""
    floor: int = 0
    """How far outward the channel starts."""

    @property
    def sign(self) -> int:
        return 1 if self.is_north else -1

    @cached_property
    def widths(self) -> np.ndarray:
        return np.where(self.leads.is_ground, self.metal.strap, self.metal.trace)

    @property
    def track_pitch(self) -> int:
        return self.metal.trace + self.metal.space

    @property
    def stack_pitch(self) -> int:
        return stack_pitch(self.metal, self.rows)

    @property
    def row_pitch(self) -> int:
        return self.metal.pad.height + self.metal.pad_gap

    @cached_property
    def _stack_and_row(self) -> tuple[np.ndarray, np.ndarray]:
        """A strap is too wide to pass beside a pad, so it has a stack to itself."""
        is_ground, order = self.leads.is_ground, np.arange(len(self.leads.x))
        after_strap = np.maximum.accumulate(np.where(is_ground, order + 1, 0))
        stack = np.cumsum(is_ground | ((order - after_strap) % self.rows == 0)) - 1
        return stack, np.searchsorted(stack, stack, "right") - 1 - order

    @cached_property
    def pad_x(self) -> np.ndarray:
        (stack, _), (west, east), pitch = self._stack_and_row, self.window, self.stack_pitch
        wanted = (np.bincount(stack, self.leads.x) / np.bincount(stack) - west) / pitch
        order, spare = np.arange(len(wanted)), (east - west) // pitch + 1 - len(wanted)
        shift = np.clip(nearest_places(wanted) - order, 0, spare) if spare >= 0 else spare // 2
        return west + (order + shift)[stack] * pitch

    @cached_property
    def riser_x(self) -> np.ndarray:
        """Where each lead leaves the channel."""
        _, row = self._stack_and_row
        beside = self.metal.pad.left - row * self.track_pitch + self.metal.trace // 2
        return self.pad_x + np.where(row > 0, beside, 0)

    @cached_property
    def _jog_levels(self) -> np.ndarray | None:
        """None if there are only tracks, which take less room as a staircase."""
        if not self.leads.is_ground.any():
            return None
        return jog_levels(self.leads.x, self.riser_x, self.widths, self.metal.space)

    @cached_property
    def channel_depth(self) -> int:
        if self._jog_levels is None:
            return levels_needed(self.leads.x, self.riser_x, self.track_pitch) * self.track_pitch
        return int((self._jog_levels + self.widths).max()) + self.metal.space

    @property
    def depth(self) -> int:
        """From the start of the channel to the outer edge of the farthest pad."""
        far_row = int(self._stack_and_row[1].max())
        return self.channel_depth + far_row * self.row_pitch + self.metal.pad.height

    @cached_property
    def points(self) -> np.ndarray:
        """The centre of each lead's pad."""
        nearest = self.floor + self.channel_depth + self.metal.pad.top
        outward = nearest + self._stack_and_row[1] * self.row_pitch
        return np.column_stack([self.pad_x, self.sign * outward])

    @cached_property
    def box(self) -> Box:
        """Round the channel and the pads."""
        pad, half = self.metal.pad, self.widths // 2
        west = min((np.minimum(self.leads.x, self.riser_x) - half).min(), self.pad_x[0] + pad.left)
        east = max((self.leads.x + half).max(), self.pad_x[-1] + pad.right)
        outer = self.floor + self.depth
        bottom, top = sorted((self.sign * self.floor, self.sign * outer))
        return Box(int(west), bottom, int(east), top)

    @property
    def pads_box(self) -> Box:
        ends = self.points.min(axis=0), self.points.max(axis=0)
        return bounds(self.metal.pad.moved(*end) for end in ends)

    @property
    def lead_boxes(self) -> list[Box]:
        """Round the straps, and round each layer's tracks, between their starts and the channel."""
        leads, boxes, end = self.leads, [], self.sign * self.floor
        kinds = 2 * leads.layer + leads.is_ground
        for own in (kinds == kind for kind in np.unique(kinds)):
            x, y = leads.x[own], np.append(leads.y[own], end)
            box = bounds([Box(x.min(), y.min(), x.max(), y.max())])
            boxes.append(box.grown(int(self.widths[own][0]) // 2))
        return boxes

    @cached_property
    def squares(self) -> np.ndarray:
        """From the start of each lead to its pad."""
        pad, sideways = self.metal.pad, np.abs(self.riser_x - self.leads.x)
        is_far = self.riser_x != self.pad_x
        into_pad = np.where(is_far, self.pad_x + pad.left - self.riser_x, pad.bottom)
        length = sideways + np.abs(self.points[:, 1] - self.leads.y) + into_pad
        corners = 2 * np.minimum(sideways / self.widths, 1)
        return length / self.widths - CORNER_SAVING * corners

    def runs(self) -> Iterator[np.ndarray]:
        """The rectangles of each lead, as rows of (left, bottom, right, top)."""
        half, every = self.widths // 2, np.arange(len(self.leads.x))
        lead, *jog_x, depth = self._jogs()
        jog_y = self.sign * (self.floor + depth + half[lead])
        pad_x, pad_y = self.points.T
        # Each lead's corners are its start, both ends of each jog, its riser's end and its pad.
        owner = np.concatenate([every, np.repeat(lead, 2), every, every])
        x = np.concatenate([self.leads.x, np.ravel(jog_x, "F"), self.riser_x, pad_x])
        y = np.concatenate([self.leads.y, np.repeat(jog_y, 2), pad_y, pad_y])
        corners = np.column_stack([x, y])[np.argsort(owner, kind="stable")]
        for own, by in zip(np.split(corners, np.bincount(owner).cumsum()[:-1]), half, strict=True):
            starts, ends = own[:-1], own[1:]
            yield np.hstack([np.minimum(starts, ends) - by, np.maximum(starts, ends) + by])

    def _jogs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each sideways run's lead, first and last x, and distance into the channel, in order."""
        if self._jog_levels is not None:
            return np.arange(len(self.leads.x)), self.leads.x, self.riser_x, self._jog_levels
        xs = staircase(self.leads.x, self.riser_x, self.track_pitch)
        level, lead = np.nonzero(xs[1:] != xs[:-1])
        return lead, xs[level, lead], xs[level + 1, lead], level * self.track_pitch


def stack_pitch(metal: Metal, rows: int) -> int:
    passing = (rows - 1) * (metal.trace + metal.space) + metal.space
    return max(nm(metal.pdk.pads.pitch_um), metal.pad.width + passing)


def window_over(metal: Metal, rows: int, west: int, east: int) -> tuple[int, int]:
    """The `PadRow.window` that keeps a row's pads and risers between two places."""
    risers = (rows - 1) * (metal.trace + metal.space)
    return west + risers - metal.pad.left, east - metal.pad.right
