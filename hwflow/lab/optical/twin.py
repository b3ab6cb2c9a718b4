"""A model of one bench, fitted to a few of its frames: the camera's pose and each mask's errors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from scipy.optimize import least_squares
from torch import Tensor
from torch.nn import functional

from hwflow.config.optics import Optics
from hwflow.lab.optical.pictures import MountedMasks, blurred, shrunk
from hwflow.lab.optical.pose import Pose

SMOOTHING_PX = (2.0, 1.0, 0.0)
"""Each fit starts from that to smoother pictures, whose errors have fewer false minima."""
STEP, PULL, MOST_STEPS = 0.02, 2e-3, 12
"""Of the differences that give the slopes, and towards no error where the frames show none. Both
are in the unknowns' own units, of which one changes a picture visibly."""
NEARLY_FULL, WORTH_ANOTHER_FIT = 0.95, 1.5
GAMMAS = (0.8, 2.6)
"""From a straight camera to one that saves sRGB."""
_POSE_UNKNOWNS, _CAMERA_UNKNOWNS = 4, 6
_TENTH = 0.1


@dataclass(frozen=True, eq=False)
class Twin:
    masks: MountedMasks
    pose: Pose
    fault: Tensor
    """For each mask: its offsets along x, y and z in µm, and its relative error of depth."""
    gamma: float = 1.0
    """The power to which a frame's values are raised to be proportional to light."""
    blur_px: float = 0.3
    """Of the real camera's pixels and of resampling them, in pixels of the design's grid."""
    misfit: float = math.inf
    """What it misses of the frames that it was fitted to, over what changes between them."""

    def pictures(self, images: Tensor, expected_images: int = 0) -> Tensor:
        """What the bench's frames of these images would be, once rectified."""
        parts = images.split(self.masks.images_at_once)
        return torch.cat(
            [self.as_seen(self.masks.pictures(part, self.fault, expected_images)) for part in parts]
        )

    def as_seen(self, fine: Tensor) -> Tensor:
        return blurred(fine, self.blur_px * self.masks.fineness, self.masks.fineness)


def visible_shift_um(optics: Optics) -> float:
    """How far a mask must move to change the camera's picture clearly.

    Between lenses that is a share of the mask: its shift only puts a ramp of phase on each kernel.
    """
    if lenses := optics.convolution:
        return optics.shape[0] * optics.pitch_um / (8 * lenses.kernel_size)
    return optics.pitch_um


def fitted(start: Twin, images: Tensor, frames: Tensor) -> Twin:
    """The twin near `start` that best explains the `frames` of `images`, less the dark frame."""
    shape = start.masks.grid.rows, start.masks.grid.columns
    # The exposure suits the regions that are read, so brighter light elsewhere saturates.
    is_full = (frames >= NEARLY_FULL * frames.max()).float()
    near_full = functional.max_pool2d(start.pose.rectified(is_full, shape), 3, stride=1, padding=1)
    binning = max(1, int(start.pose.scale / 2))
    start = replace(start, pose=start.pose.in_pixels_of(binning))
    found = _Fit(start, images, shrunk(frames, binning), near_full == 0).solved()
    return replace(found, pose=found.pose.in_pixels_of(1 / binning))


class _Fit:
    """Least squares on amplitudes. Its slopes are differences, which serve any kind of optics."""

    def __init__(self, start: Twin, images: Tensor, frames: Tensor, is_usable: Tensor) -> None:
        self.start, self.images, self.frames, self.is_usable = start, images, frames, is_usable
        optics = start.masks.stack.optics
        # A pixel's light spreads by about its own width over this distance.
        depth_of_focus_um = optics.pitch_um**2 / optics.wavelength_um
        shift_um = visible_shift_um(optics)
        self.units = torch.tensor([shift_um, shift_um, depth_of_focus_um, _TENTH])
        # Only a change of the masks needs the light to be propagated again.
        self._fine = lru_cache(maxsize=2)(self._propagated)

    def solved(self) -> Twin:
        unknowns = np.zeros(_CAMERA_UNKNOWNS + self.start.fault.numel())
        unknowns = self._minimum(unknowns, _POSE_UNKNOWNS, SMOOTHING_PX[0])
        for smoothing_px in SMOOTHING_PX:
            unknowns = self._minimum(unknowns, len(unknowns), smoothing_px)
        # Too deep and too shallow dim a hologram alike, so the fit may have set off the wrong way.
        opposite = unknowns.copy()
        opposite[_CAMERA_UNKNOWNS:].reshape(-1, 4)[:, 3] *= -1
        if self._cost(opposite) < WORTH_ANOTHER_FIT * self._cost(unknowns):
            unknowns = min(unknowns, self._minimum(opposite, len(opposite), 0), key=self._cost)
        twin = self._twin(unknowns)
        # Smoothed, so that neither noise nor resampling counts for much.
        seen, expected = (each - each.mean(0) for each in self._amplitudes(twin, 1.0))
        return replace(twin, misfit=float((seen - expected).norm() / seen.norm()))

    def _cost(self, unknowns: np.ndarray) -> float:
        return float(np.linalg.norm(self._errors(unknowns, 0)))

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
        pose, radius_px = self.start.pose.moved(right, down), max(self.is_usable.shape[1:]) / 2
        pose = replace(
            pose,
            scale=pose.scale * math.exp(zoom / radius_px),
            rotation_rad=math.remainder(pose.rotation_rad + turn / radius_px, math.tau),
        )
        moves = torch.tensor(unknowns[_CAMERA_UNKNOWNS:]).float().view(-1, 4) * self.units
        # Towards a gamma of zero all frames turn evenly grey, which fits any model tolerably.
        gamma = float(np.clip(math.exp(gamma / 4), *GAMMAS))
        blur_px = self.start.blur_px * math.exp(blur / 2)
        return Twin(self.start.masks, pose, self.start.fault + moves, gamma, blur_px)

    def _propagated(self, fault: tuple[float, ...]) -> Tensor:
        return self.start.masks.pictures(self.images, torch.tensor(fault).view(-1, 4))

    def _errors(self, unknowns: np.ndarray, smoothing_px: float) -> np.ndarray:
        seen, expected = self._amplitudes(self._twin(unknowns), smoothing_px)
        pulls = PULL * unknowns[_POSE_UNKNOWNS:]
        return np.concatenate([(seen - expected).flatten().numpy(), pulls])

    def _amplitudes(self, twin: Twin, smoothing_px: float) -> Iterator[Tensor]:
        """Those seen, then those expected. Each has unit length, as the source's power is free."""
        _, rows, columns = self.is_usable.shape
        seen = twin.pose.rectified(self.frames, (rows, columns)).clamp(min=0) ** twin.gamma
        for pictures in (seen, twin.as_seen(self._fine(tuple(twin.fault.flatten().tolist())))):
            amplitudes = pictures.sqrt() * self.is_usable
            if smoothing_px:
                amplitudes = blurred(amplitudes, smoothing_px)
            yield functional.normalize(amplitudes.flatten(), dim=0).view_as(amplitudes)
