"""Finish kernels that were trained at a stride, on all the light that the camera will see."""

import math
from dataclasses import replace

from hwflow.design.network import Design
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.plates.relief_fit import History
from hwflow.training.setup import TrainingSetup

EPOCH_SHARE = 1 / 6
RATE_SHARE = 0.3
"""Both are shares of what trained the kernels at their stride."""


def finish_kernels(design: Design, setup: TrainingSetup, recipe: Recipe) -> tuple[Design, History]:
    """Return the design with no stride, and the learning curve of any training that this took."""
    stack = design.free_space
    assert stack and stack.optics.convolution
    if stack.optics.convolution.stride == 1 or not recipe.epochs:
        return design, []
    convolution = stack.optics.convolution.model_copy(update={"stride": 1})
    optics = stack.optics.model_copy(update={"convolution": convolution})
    model = setup.network(replace(design, free_space=replace(stack, optics=optics)))
    epochs = math.ceil(EPOCH_SHARE * recipe.epochs)
    gentle = replace(recipe, epochs=epochs, learning_rate=RATE_SHARE * recipe.learning_rate)
    slowed = setup.with_electronics_at(RATE_SHARE * setup.settings.electronics_learning_rate)
    history = fit(model, slowed, gentle, "train").history
    return model.design(), history
