"""Quantise the mask of convolutional optics, and refit the linear layer to what it then gives."""

from dataclasses import replace

import numpy as np

from hwflow.config.optics import Quantize
from hwflow.design.network import Design
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.plates.mask_fit import with_mask_on_levels
from hwflow.training.plates.relief_fit import History
from hwflow.training.setup import TrainingSetup

RATE_SHARE = 0.15
"""Of the learning rate that trained the linear layer. It starts near where it should end."""


def round_and_refit(
    design: Design, levels_rad: np.ndarray, setup: TrainingSetup, settings: Quantize
) -> tuple[Design, History]:
    """Return the quantised design, and the learning curve of its linear layer.

    What rounding leaves is a fixed speckle in each region, which that layer can learn.
    """
    assert design.free_space
    stack = with_mask_on_levels(design.free_space, levels_rad, setup.device)
    if settings.epochs == 0:
        return replace(design, free_space=stack), []
    model = setup.network(replace(design, free_space=stack))
    recipe = Recipe(settings.epochs or 1, settings.learning_rate)
    history = fit(model, setup.with_electronics_slowed(RATE_SHARE), recipe, "quantize").history
    return model.design(), history
