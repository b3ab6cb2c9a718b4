"""A first pose of the camera, by trying every way in which it could be turned and mirrored."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hwflow.errors import InputError
from hwflow.lab.optical.pictures import shrunk
from hwflow.lab.optical.pose import Pose

COARSE_SIDE = 24
"""At this many cells, a turn of half the step below moves the rim by one."""
ANGLES = 36
SCALES = 1.09 ** np.arange(-4, 5)
"""Around the scale that the size of the lit patch suggests."""


def first_pose(frames: Tensor, expected: Tensor) -> Pose:
    """The pose under which (frame, row, column) best follow the `expected` pictures' changes.

    Only what changes from one image to the next is compared, so steady stray light is no matter.
    """
    seen_centre, seen_radius = _lit_patch(frames)
    centre, radius = _lit_patch(expected)
    rows, columns = expected.shape[1:]
    cell = max(1.0, max(rows, columns) / COARSE_SIDE)
    margin = COARSE_SIDE // 4
    shape = (round(rows / cell) + 2 * margin, round(columns / cell) + 2 * margin)
    upright = Pose(columns / 2, rows / 2, 1, 0, is_mirrored=False)
    wanted = torch.fft.rfft2(_changes(upright.rectified(expected, shape, cell))).conj()
    binning = max(1, int(seen_radius / radius * cell / 1.5))
    small, best = shrunk(frames, binning), (-math.inf, upright)
    for is_mirrored, step, share in itertools.product((False, True), range(ANGLES), SCALES):
        pose = Pose(
            *seen_centre, share * seen_radius / radius, math.tau * step / ANGLES, is_mirrored
        )
        pose = pose.moved(columns / 2 - centre[0], rows / 2 - centre[1])
        seen = _changes(pose.in_pixels_of(binning).rectified(small, shape, cell))
        match = torch.fft.fftshift(torch.fft.irfft2((torch.fft.rfft2(seen) * wanted).sum(0), shape))
        if float(match.max()) > best[0]:
            down, right = np.subtract(divmod(int(match.argmax()), shape[1]), np.array(shape) // 2)
            best = float(match.max()), pose.moved(cell * float(right), cell * float(down))
    return best[1]


def _changes(pictures: Tensor) -> Tensor:
    """Each picture's amplitudes less their mean over the pictures, all of unit length."""
    amplitudes = pictures.clamp(min=0).sqrt()
    return functional.normalize((amplitudes - amplitudes.mean(0)).flatten(), dim=0).view_as(
        pictures
    )


def _lit_patch(pictures: Tensor) -> tuple[tuple[float, float], float]:
    """The (column, row) and the radius of gyration of the light that changes between pictures."""
    variance = pictures.var(0)
    # The noise of a large, dark frame would otherwise outweigh a small patch.
    weights = (variance - 3 * variance.flatten().quantile(0.25)).clamp(min=0).sqrt()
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
