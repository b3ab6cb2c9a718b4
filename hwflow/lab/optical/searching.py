"""A first pose of the camera, by trying every way in which it could be turned and mirrored."""

import itertools
import math

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from hwflow.errors import InputError
from hwflow.lab.optical.pictures import shrunk
from hwflow.lab.optical.pose import Pose

COARSE_SIDE = 24
"""At this many cells, a turn of half the step below moves the rim by one."""
ANGLES = 36
SCALES = [1.09**step for step in range(-4, 5)]
"""Around the scale that the size of the lit patch suggests."""


class PoseSearch:
    """Frames under every coarse pose, ready to be compared with the pictures of any model.

    Only what changes from one image to the next is compared, so steady stray light is no matter.
    `typical` pictures say how large the lit patch is on the design's grid.
    """

    def __init__(self, frames: Tensor, typical: Tensor) -> None:
        seen_centre, seen_radius = _lit_patch(frames)
        centre, radius = _lit_patch(typical)
        rows, columns = typical.shape[1:]
        self._cell = cell = max(1.0, max(rows, columns) / COARSE_SIDE)
        margin = COARSE_SIDE // 4
        self._shape = (round(rows / cell) + 2 * margin, round(columns / cell) + 2 * margin)
        self._upright = Pose(columns / 2, rows / 2, 1, 0, is_mirrored=False)
        scale, to_axis = seen_radius / radius, (columns / 2 - centre[0], rows / 2 - centre[1])
        self._poses = [
            Pose(*seen_centre, share * scale, math.tau * step / ANGLES, is_mirrored).moved(*to_axis)
            for is_mirrored, step, share in itertools.product((False, True), range(ANGLES), SCALES)
        ]
        binning = max(1, int(scale * cell / 1.5))
        small = shrunk(frames, binning)
        spectra = [self._spectra(pose.in_pixels_of(binning), small) for pose in self._poses]
        self._seen = torch.stack(spectra, 1)
        """As (frame, pose, row, column)."""

    def best(self, expected: Tensor) -> tuple[float, Pose]:
        """The highest correlation with the `expected` pictures, and the pose that gives it."""
        products = torch.zeros_like(self._seen[0])
        for seen, wanted in zip(self._seen, self._spectra(self._upright, expected), strict=True):
            products.addcmul_(seen, wanted.conj_physical())
        matches, sides = torch.fft.irfft2(products, self._shape).numpy(), np.array(self._shape)
        pose, *cell = np.unravel_index(matches.argmax(), matches.shape)
        down, right = (self._cell * ((cell + sides // 2) % sides - sides // 2)).tolist()
        return float(matches.max()), self._poses[pose].moved(right, down)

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
