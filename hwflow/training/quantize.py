"""Round the masks to their levels, and fine-tune the network with the rounding in place."""

import numpy as np

from hwflow.config.optics import Quantize
from hwflow.design.network import Design
from hwflow.nn.phases import phase_groups
from hwflow.training.loop import Recipe, fit
from hwflow.training.task import Task


def fine_tune(
    design: Design, levels_rad: np.ndarray, task: Task, settings: Quantize
) -> tuple[Design, list[dict[str, float]]]:
    """Return the quantised design and its learning curve.

    The trained phases stay continuous underneath and take the rounded masks' gradients, so a
    pixel changes level once enough batches agree. Heaters stay as they are, since pruning may
    have held their power to a budget.
    """
    model = task.network(design)
    assert model.free_space
    model.free_space.rounding = levels_rad
    for group in phase_groups(model):
        group.requires_grad_(group.role == "pixel")
    recipe = Recipe(settings.epochs, settings.learning_rate)
    history = fit(model, task, recipe, "quantize").history
    return model.design(), history
