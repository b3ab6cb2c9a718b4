"""A first pose of the camera, by trying every way in which it could be turned and mirrored."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from statistics import median

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from hwflow.errors import InputError
from hwflow.lab.optical.pictures import shrunk
from hwflow.lab.optical.pose import Pose

TURNS, ZOOM = 36, 1.09
TURN_RAD = math.tau / TURNS
COARSE_SIDE, MARGIN = 24, 6
"""In cells. At this many, half a turn's step moves the rim by one."""
FINEST_CELL = 2
"""In pixels of the design's grid."""


class PoseSearch:
    """Frames under many poses, ready to be compared with the pictures of any model.

    Only what changes from one image to the next is compared, so steady stray light is no matter.
    The comparison is on squares of `cell` pixels of the design's grid, whose shape is `grid`.
    """

    def __init__(self, frames: Tensor, grid: Sequence[int], poses: list[Pose], cell: float) -> None:
        rows, columns = grid
        self._frames, self._poses, self._cell = frames, poses, cell
        self._shape = (round(rows / cell) + 2 * MARGIN, round(columns / cell) + 2 * MARGIN)
        self._upright = Pose(columns / 2, rows / 2, 1, 0, is_mirrored=False)
        binning = max(1, int(median(pose.scale for pose in poses) * cell / 1.5))
        small = shrunk(frames, binning)
        spectra = [self._spectra(pose.in_pixels_of(binning), small) for pose in poses]
        self._seen = torch.stack(spectra, 1)
        """As (frame, pose, row, column)."""

    @classmethod
    def everywhere(cls, frames: Tensor, typical: Tensor) -> "PoseSearch":
        """Over every turn and both mirrorings. `typical` pictures give the lit patch's size."""
        (seen_centre, seen_radius), (centre, radius) = _lit_patch(frames), _lit_patch(typical)
        rows, columns = grid = typical.shape[1:]
        scale, to_axis = seen_radius / radius, (columns / 2 - centre[0], rows / 2 - centre[1])
        poses = [
            Pose(*seen_centre, scale * ZOOM**zooms, TURN_RAD * turns, is_mirrored).moved(*to_axis)
            for is_mirrored, turns, zooms in product((False, True), range(TURNS), range(-4, 5))
        ]
        return cls(frames, grid, poses, max(1.0, max(grid) / COARSE_SIDE))

    def best(self, expected: Tensor) -> tuple[float, Pose]:
        """The highest correlation with the `expected` pictures, and the pose that gives it."""
        products = torch.zeros_like(self._seen[0])
        for seen, wanted in zip(self._seen, self._spectra(self._upright, expected), strict=True):
            products.addcmul_(seen, wanted.conj_physical())
        matches, sides = torch.fft.irfft2(products, self._shape).numpy(), np.array(self._shape)
        pose, *cell = np.unravel_index(matches.argmax(), matches.shape)
        down, right = (self._cell * ((cell + sides // 2) % sides - sides // 2)).tolist()
        return float(matches.max()), self._poses[pose].moved(right, down)

    def sharpened(self, pose: Pose, expected: Tensor) -> Pose:
        """Search round `pose` with ever smaller steps and cells, until a fit can take over."""
        share = 1.0
        while share * self._cell > FINEST_CELL:
            share /= 2
            near = [
                replace(
                    pose,
                    scale=pose.scale * ZOOM ** (share * zooms),
                    rotation_rad=pose.rotation_rad + TURN_RAD * share * turns / 2,
                )
                for turns, zooms in product(range(-2, 3), range(-1, 2))
            ]
            finer = PoseSearch(self._frames, expected.shape[1:], near, share * self._cell)
            _, pose = finer.best(expected)
        return pose

    def _spectra(self, pose: Pose, pictures: Tensor) -> Tensor:
        return torch.fft.rfft2(_changes(pose.rectified(pictures, self._shape, self._cell)))


def _changes(pictures: Tensor) -> Tensor:
    """Each picture's amplitudes less their mean over the pictures, all of unit length."""
    amplitudes = pictures.clamp(min=0).sqrt()
    changes = amplitudes - amplitudes.mean(0)
    return functional.normalize(changes.flatten(), dim=0).view_as(pictures)


def _lit_patch(pictures: Tensor) -> tuple[tuple[float, float], float]:
    """The (column, row) and the radius of gyration of the light that changes between pictures."""
    variance = _without_lone_pixels(pictures.var(0))
    # The noise of a large, dark frame would otherwise outweigh a small patch.
    weights = (variance - 3 * float(np.quantile(variance, 0.25))).clamp(min=0).sqrt()
    weights = (weights - 0.05 * weights.max()).clamp(min=0)
    if weights.count_nonzero() < 2:
        raise InputError(
            "The frames show no light that changes with the image. Check that the source is on, "
            "that the camera is not saturated, and that the display follows the plan."
        )
    centre, spread = [], 0.0
    for profile in (weights.sum(0), weights.sum(1)):
        shares, places = profile / profile.sum(), torch.arange(len(profile)) + 0.5
        centre.append(float(shares @ places))
        spread += float(shares @ (places - centre[-1]) ** 2)
    return (centre[0], centre[1]), math.sqrt(spread)


def _without_lone_pixels(plane: Tensor) -> Tensor:
    """A pixel that flickers, or that a cosmic ray hit, would outshine the whole patch."""
    return torch.from_numpy(ndimage.median_filter(plane.numpy(), 3))
