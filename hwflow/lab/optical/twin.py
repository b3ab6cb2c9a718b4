"""A model of one bench, fitted to a few of its frames: the camera's pose and each mask's errors."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from scipy.optimize import least_squares
from torch import Tensor
from torch.nn import functional

from hwflow.design.free_space import FreeSpace
from hwflow.design.spectrum import LINES_IN_TRAINING, with_bandwidth
from hwflow.lab.optical.pictures import MountedMasks, blurred, is_read, shrunk
from hwflow.lab.optical.pose import Pose
from hwflow.lab.optical.searching import first_pose

OVERSAMPLE = 2
SMOOTHING_PX = (2.0, 1.0, 0.0)
"""Each fit starts from that to smoother pictures, whose errors have fewer false minima."""
STEP, PULL, MOST_STEPS = 0.02, 2e-3, 12
"""Of the differences that give the slopes, and towards no error where the frames show none. Both
are in the unknowns' own units, of which one changes a picture visibly."""
_CAMERA_UNKNOWNS = 6
_TENTH = 0.1


@dataclass(frozen=True, eq=False)
class Twin:
    masks: MountedMasks
    pose: Pose
    gamma: float
    """The power to which a frame's values are raised to be proportional to light."""
    blur_px: float
    """Of the real camera's pixels and of resampling them, in pixels of the design's grid."""
    fault: Tensor
    """For each mask: its offsets along x, y and z in µm, and its relative error of depth."""

    def pictures(self, images: Tensor, expected_images: int = 0) -> Tensor:
        """What the bench's frames of these images would be, once rectified."""
        parts = images.split(self.masks.images_at_once)
        return torch.cat(
            [self.as_seen(self.masks.pictures(part, self.fault, expected_images)) for part in parts]
        )

    def as_seen(self, fine: Tensor) -> Tensor:
        return blurred(fine, self.blur_px * self.masks.fineness, self.masks.fineness)


def fit_twin(stack: FreeSpace, images: Tensor, frames: Tensor) -> Twin:
    """The twin that best explains the `frames` of `images`, from which the dark frame is taken."""
    lit = with_bandwidth(stack, stack.optics.source.bandwidth_nm, lines=LINES_IN_TRAINING)
    masks = MountedMasks(lit, OVERSAMPLE)
    in_line = torch.zeros(stack.optics.layers, 4)
    expected = shrunk(masks.pictures(images, in_line), masks.fineness)
    # The exposure suits the regions that are read, so brighter light elsewhere saturates.
    brightest = expected[:, is_read(stack)].max()
    is_bright = (expected.amax(0, keepdim=True) > brightest).float()
    is_usable = functional.max_pool2d(is_bright, 3, stride=1, padding=1)[0] == 0
    pose = first_pose(frames, expected.clamp(max=brightest))
    binning = max(1, int(pose.scale / 2))
    start = Twin(masks, pose.in_pixels_of(binning), 1.0, 0.3, in_line)
    fitted = _Fit(start, images, shrunk(frames, binning), is_usable).solved()
    return replace(fitted, pose=fitted.pose.in_pixels_of(1 / binning))


class _Fit:
    """Least squares on amplitudes. Its slopes are differences, which serve any kind of optics."""

    def __init__(self, start: Twin, images: Tensor, frames: Tensor, is_usable: Tensor) -> None:
        self.start, self.images, self.frames, self.is_usable = start, images, frames, is_usable
        optics = start.masks.stack.optics
        # A pixel's light spreads by about its own width over this distance.
        depth_of_focus_um = optics.pitch_um**2 / optics.wavelength_um
        self.units = torch.tensor([optics.pitch_um, optics.pitch_um, depth_of_focus_um, _TENTH])
        # Only a change of the masks needs the light to be propagated again.
        self._fine = lru_cache(maxsize=2)(self._propagated)

    def solved(self) -> Twin:
        unknowns = np.zeros(_CAMERA_UNKNOWNS + self.start.fault.numel())
        unknowns[:4] = self._minimum(unknowns, 4, SMOOTHING_PX[0])[:4]
        for smoothing_px in SMOOTHING_PX:
            unknowns = self._minimum(unknowns, len(unknowns), smoothing_px)
        return self._twin(unknowns)

    def _minimum(self, start: np.ndarray, count: int, smoothing_px: float) -> np.ndarray:
        """With the first `count` unknowns free."""

        def errors(free: np.ndarray) -> np.ndarray:
            return self._errors(np.concatenate([free, start[count:]]), smoothing_px)

        def slopes(free: np.ndarray) -> np.ndarray:
            here = errors(free)
            return (
                np.column_stack([errors(free + step) - here for step in STEP * np.eye(count)])
                / STEP
            )

        found = least_squares(errors, start[:count], slopes, ftol=0.01, max_nfev=MOST_STEPS)
        return np.concatenate([found.x, start[count:]])

    def _twin(self, unknowns: np.ndarray) -> Twin:
        right, down, turn, zoom, gamma, blur = unknowns[:_CAMERA_UNKNOWNS].tolist()
        pose, radius_px = self.start.pose.moved(right, down), max(self.is_usable.shape) / 2
        pose = replace(
            pose,
            scale=pose.scale * math.exp(zoom / radius_px),
            rotation_rad=math.remainder(pose.rotation_rad + turn / radius_px, math.tau),
        )
        fault = torch.tensor(unknowns[_CAMERA_UNKNOWNS:]).float().view(-1, 4) * self.units
        blur_px = self.start.blur_px * math.exp(blur / 2)
        return Twin(self.start.masks, pose, math.exp(gamma / 4), blur_px, fault)

    def _propagated(self, fault: tuple[float, ...]) -> Tensor:
        return self.start.masks.pictures(self.images, torch.tensor(fault).view(-1, 4))

    def _errors(self, unknowns: np.ndarray, smoothing_px: float) -> np.ndarray:
        twin, (rows, columns) = self._twin(unknowns), self.is_usable.shape
        seen = twin.pose.rectified(self.frames, (rows, columns)).clamp(min=0) ** twin.gamma
        expected = twin.as_seen(self._fine(tuple(twin.fault.flatten().tolist())))
        first, second = (self._amplitudes(each, smoothing_px) for each in (seen, expected))
        return np.concatenate([(first - second).numpy(), PULL * unknowns[4:]])

    def _amplitudes(self, pictures: Tensor, smoothing_px: float) -> Tensor:
        """Of unit length, as the source's power is not known."""
        amplitudes = pictures.sqrt() * self.is_usable
        if smoothing_px:
            amplitudes = blurred(amplitudes, smoothing_px)
        return functional.normalize(amplitudes.flatten(), dim=0)
