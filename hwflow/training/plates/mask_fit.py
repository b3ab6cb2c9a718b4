"""Find the phase-only mask whose point-spread function holds a design's kernels.

Only the part of that function which can light the camera is prescribed. The rest is free, and
takes the light that a phase mask cannot absorb. So the mask has about twice as many phases as
conditions, and the spare ones can take up the error of rounding the others.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hwflow.design.cliffs import neighbouring_levels
from hwflow.design.fourier import FourierLayout
from hwflow.design.free_space import FreeSpace
from hwflow.nn.diffraction import phasor
from hwflow.nn.fourier import FourierPassage
from hwflow.nn.kernels import KernelNet

STEPS = 80
MOMENTUM = 0.85
ROUNDING_STAGES = 32
STEPS_A_STAGE = 10
SHARE_ROUNDED_A_STAGE = 0.1


@torch.no_grad()
def with_mask_made(stack: FreeSpace, seed: int, device: torch.device) -> FreeSpace:
    """The design with a mask of continuous phases in place of its kernels."""
    passage = FourierPassage(stack, oversample=1).to(device)
    wanted = _side_by_side(KernelNet(stack).kernels(), passage.layout).to(device)
    noise_rad = np.random.default_rng(seed).uniform(0, math.tau, stack.phase_rad.shape)
    # Where the kernels ask for little light, the mask starts as a diffuser.
    start = passage.mask_for(wanted) + phasor(torch.tensor(noise_rad, device=device).float()) / 2
    phase_rad = _descend(passage, start.angle(), wanted, STEPS)
    return replace(stack, phase_rad=phase_rad.numpy(force=True).astype(float), kernels=None)


@torch.no_grad()
def with_mask_on_levels(
    stack: FreeSpace, levels_rad: np.ndarray, device: torch.device
) -> FreeSpace:
    """The design with its mask rounded, and its point-spread function changed as little as can be.

    The pixels that lie nearest a level are fixed there first, and the others make up for them.
    """
    passage = FourierPassage(stack, oversample=1).to(device)
    phase_rad = stack.heights_rad.copy()
    wanted = passage.spread(passage.screens(torch.tensor(phase_rad, device=device).float()))[0, 0]
    is_free = np.ones(phase_rad.shape, bool)
    for _ in range(ROUNDING_STAGES):
        nearest_rad = neighbouring_levels(phase_rad, levels_rad)[0]
        distance_rad = abs((phase_rad - nearest_rad + math.pi) % math.tau - math.pi)
        is_free &= distance_rad > np.quantile(distance_rad[is_free], SHARE_ROUNDED_A_STAGE)
        if not is_free.any():
            break
        start = torch.tensor(np.where(is_free, phase_rad, nearest_rad), device=device).float()
        moved = _descend(
            passage, start, wanted, STEPS_A_STAGE, torch.tensor(is_free, device=device)
        )
        phase_rad = moved.numpy(force=True).astype(float)
    return replace(stack, phase_rad=phase_rad, offset_rad=None).rounded(levels_rad)


def _side_by_side(kernels: Tensor, layout: FourierLayout) -> Tensor:
    """The point-spread function that holds each kernel at the centre of its region."""
    spread, side = kernels.new_zeros(layout.reach_px, layout.reach_px), kernels.shape[-1]
    corners_px = layout.tiles * layout.tile_pitch_px + layout.image_px
    for kernel, (top, left) in zip(kernels, corners_px, strict=True):
        spread[top : top + side, left : left + side] = kernel
    return spread


def _descend(
    passage: FourierPassage,
    phase_rad: Tensor,
    wanted: Tensor,
    steps: int,
    is_free: Tensor | bool = True,
) -> Tensor:
    """Lower the squared error of the point-spread function, by Nesterov's method."""
    velocity = torch.zeros_like(phase_rad)
    for _ in range(steps):
        screens = passage.screens(phase_rad + MOMENTUM * velocity)
        excess = passage.mask_for(passage.spread(screens)[0, 0] - wanted)
        velocity = (MOMENTUM * velocity - (excess * screens[:, 0].conj()).imag) * is_free
        phase_rad = phase_rad + velocity
    return phase_rad
