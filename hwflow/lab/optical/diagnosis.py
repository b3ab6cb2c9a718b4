"""The twin that explains a few frames best, and what it tells a lab about its masks.

A fit finds masks that are a pixel or two out of line. Where it fails, it starts again from the
coarse shifts and the wrong mountings whose pictures are most like the frames.
"""

import heapq
import itertools
import logging
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from hwflow.design.bench_layout import is_read
from hwflow.design.free_space import FreeSpace
from hwflow.design.spectrum import LINES_IN_TRAINING, with_bandwidth
from hwflow.lab.optical.mountings import wrong_mountings
from hwflow.lab.optical.pictures import MountedMasks, shrunk
from hwflow.lab.optical.searching import PoseSearch
from hwflow.lab.optical.twin import Twin, fitted, visible_shift_um

log = logging.getLogger(__name__)
OVERSAMPLE = 2
GOOD_MISFIT, MOST_TRUSTED_MISFIT = 0.15, 0.35
CLEAR_GAIN = 0.8
"""Another explanation must bring the misfit under this share of that of the plain one."""
COARSE_SHIFTS, COARSE_MOVES = (-5, -2.5, 0, 2.5, 5), 2
"""In units of `visible_shift_um`, along x and along y."""
FITTED_MOUNTINGS = 2
TELLING_SHIFT, TELLING_GAP, TELLING_DEPTH = 0.3, 0.5, 0.04
"""In units of `visible_shift_um`, in a pixel's depths of focus, and as a share of the relief."""


@dataclass(frozen=True, eq=False)
class Diagnosis:
    twin: Twin
    mounting: str | None = None
    """The sentence on a wrong mounting, which the twin then shares."""

    @property
    def findings(self) -> list[str]:
        """A sentence for each error that the frames show clearly, as seen from the camera."""
        if self.twin.misfit > MOST_TRUSTED_MISFIT:
            return [
                f"The best model misses {self.twin.misfit:.0%} of what changes between the frames, "
                "so the masks' offsets are not to be trusted. Check the exposure, and the gaps."
            ]
        told, optics = [self.mounting] if self.mounting else [], self.twin.masks.stack.optics
        for number, (x_um, y_um, z_um, depth) in enumerate(self.twin.fault.tolist(), 1):
            if math.hypot(x_um, y_um) > TELLING_SHIFT * visible_shift_um(optics):
                across, upward = _way(x_um, "right", "left"), _way(y_um, "up", "down")
                told.append(f"Mask {number} seems {across} and {upward} of the display's axis.")
            # Between lenses the beam is so nearly parallel that a mask's distance does not show.
            depth_of_focus_um = optics.pitch_um**2 / optics.wavelength_um
            if abs(z_um) > TELLING_GAP * depth_of_focus_um and not optics.convolution:
                along = _way(z_um, "too near", "too far from")
                told.append(f"Mask {number} seems {along} the camera.")
            if abs(depth) > TELLING_DEPTH:
                sense = "deep" if depth > 0 else "shallow"
                told.append(f"Mask {number} seems {abs(depth):.0%} too {sense}.")
        return told


def _way(length_um: float, positive: str, negative: str) -> str:
    return f"{abs(length_um):,.1f} µm {positive if length_um > 0 else negative}"


class _Guess(NamedTuple):
    match: float
    start: Diagnosis


def diagnose(stack: FreeSpace, images: Tensor, frames: Tensor) -> Diagnosis:
    """Explain the `frames` of `images`, from which the dark frame has been taken."""
    search = _Search(stack, images, frames)
    plain = search.refined(search.guess(search.masks, search.in_line))
    if plain.twin.misfit <= GOOD_MISFIT:
        return plain
    log.info("The frames fit the design poorly, so larger errors of mounting are tried.")
    guesses = [search.coarsely_shifted(), *search.likeliest_mountings()]
    other = min(map(search.refined, guesses), key=lambda each: each.twin.misfit)
    return other if other.twin.misfit < CLEAR_GAIN * plain.twin.misfit else plain


class _Search:
    def __init__(self, stack: FreeSpace, images: Tensor, frames: Tensor) -> None:
        self.lit = with_bandwidth(stack, stack.optics.source.bandwidth_nm, lines=LINES_IN_TRAINING)
        self.images, self.frames = images, frames
        self.masks = _modelled(self.lit)
        self.in_line = torch.zeros(stack.optics.layers, 4)
        expected = self._pictures(self.masks, self.in_line)
        # Beside the regions that are read, brighter light saturates the camera.
        self._brightest = expected[:, is_read(stack)].max()
        self._poses = PoseSearch.everywhere(frames, expected.clamp(max=self._brightest))

    def guess(self, masks: MountedMasks, fault: Tensor, mounting: str | None = None) -> _Guess:
        match, pose = self._poses.best(self._pictures(masks, fault).clamp(max=self._brightest))
        return _Guess(match, Diagnosis(Twin(masks, pose, fault), mounting))

    def refined(self, guess: _Guess) -> Diagnosis:
        twin = guess.start.twin
        expected = self._pictures(twin.masks, twin.fault).clamp(max=self._brightest)
        twin = replace(twin, pose=self._poses.sharpened(twin.pose, expected))
        return replace(guess.start, twin=fitted(twin, self.images, self.frames))

    def coarsely_shifted(self) -> _Guess:
        """Make the move of one mask, or of all together, that matches best. Then make another."""
        best, layers = self.guess(self.masks, self.in_line), len(self.in_line)
        steps = torch.tensor(list(itertools.product(COARSE_SHIFTS, COARSE_SHIFTS, [0], [0])))
        steps_um = steps * visible_shift_um(self.lit.optics)
        groups = torch.cat([torch.eye(layers), torch.ones(1, layers)]).unique(dim=0)
        moves = (groups[:, None, :, None] * steps_um[:, None]).flatten(0, 1)
        for _ in range(min(layers, COARSE_MOVES)):
            faults = best.start.twin.fault + moves
            best = max((self.guess(self.masks, each) for each in faults), key=_match)
        return best

    def likeliest_mountings(self) -> list[_Guess]:
        guesses = (
            self.guess(_modelled(self.lit.with_heights(heights)), self.in_line, told)
            for told, heights in wrong_mountings(self.lit.heights_um)
        )
        return heapq.nlargest(FITTED_MOUNTINGS, guesses, key=_match)

    def _pictures(self, masks: MountedMasks, fault: Tensor) -> Tensor:
        return shrunk(masks.pictures(self.images, fault), masks.fineness)


def _modelled(stack: FreeSpace) -> MountedMasks:
    """Behind lenses, a camera's pixel that spans many of the input's needs no finer samples."""
    is_binned = stack.optics.convolution and stack.optics.binning >= 2 * OVERSAMPLE
    return MountedMasks(stack, 1 if is_binned else OVERSAMPLE)


def _match(guess: _Guess) -> float:
    return guess.match
