"""Carry a convolution's linear layer over from points of light to a camera's whole pixels.

One sample for each input pixel holds the field, but not its intensity, which has twice the band.
The readings that it gives are off by little, and a well-fitted layer magnifies that.
"""

from dataclasses import replace

import numpy as np
import torch

from hwflow.design.fourier import FourierLayout
from hwflow.design.free_space import FreeSpace
from hwflow.nn.relief import ReliefNet
from hwflow.training.chips.monte_carlo import spread_evenly
from hwflow.training.setup import TrainingSetup

FAITHFUL_OVERSAMPLE = 2
IMAGES, IMAGES_AT_ONCE = 2000, 100
RIDGE = 1e-4
"""As a share of a reading's variance."""


def for_whole_pixels(stack: FreeSpace, setup: TrainingSetup) -> FreeSpace:
    """The stack, scored through whole pixels, with a layer that gives nearly the scores it gave.

    In each cell, every kernel's coarse reading is estimated from all kernels' faithful ones. That
    map is linear and the same in all cells, so few images fix it, and it folds into the layer.
    """
    if stack.optics.oversample >= FAITHFUL_OVERSAMPLE:
        return stack
    coarse, faithful = (_readings(stack, setup, each) for each in (1, FAITHFUL_OVERSAMPLE))
    kernels = coarse.shape[-1]
    wanted, given = ((each - each.mean(0)).reshape(-1, kernels) for each in (coarse, faithful))
    # Drawing the map towards the identity keeps it defined where the readings never vary.
    ridge = (RIDGE * given.var() + np.finfo(np.float32).eps) * len(given) * np.eye(kernels)
    mixing = np.linalg.solve(given.T @ given + ridge, given.T @ wanted + ridge)
    weight = (mixing @ stack.weight.reshape(stack.outputs, kernels, -1)).reshape(stack.outputs, -1)
    bias = (
        stack.bias + stack.weight @ coarse.mean(0).T.ravel() - weight @ faithful.mean(0).T.ravel()
    )
    return replace(stack, weight=weight, bias=bias, relief_oversample=FAITHFUL_OVERSAMPLE)


def _readings(stack: FreeSpace, setup: TrainingSetup, oversample: int) -> np.ndarray:
    """What the layer weighs, as (image, cell, kernel)."""
    model = ReliefNet(stack, oversample).to(setup.device)
    images = torch.from_numpy(spread_evenly(setup.dataset.train, IMAGES).samples).to(setup.device)
    parts = [model.readout.relative(model.power(part)) - 1 for part in images.split(IMAGES_AT_ONCE)]
    kernels = FourierLayout(stack.optics).settings.kernels
    return torch.cat(parts).unflatten(1, (kernels, -1)).mT.double().numpy(force=True)
