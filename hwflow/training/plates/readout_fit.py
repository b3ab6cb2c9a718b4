"""Quantise the mask of convolutional optics, and refit the linear layer to what it then gives."""

import math
from dataclasses import replace

import numpy as np
import torch

from hwflow.config.optics import Quantize
from hwflow.config.training import Augment
from hwflow.data import Split
from hwflow.design.network import Design
from hwflow.training.controls.models import LinearLayer
from hwflow.training.loop.fit import Outcome, Recipe, fit
from hwflow.training.plates.mask_fit import with_mask_on_levels
from hwflow.training.plates.relief_fit import History
from hwflow.training.plates.whole_pixels import for_whole_pixels
from hwflow.training.setup import TrainingSetup

LEARNING_RATES = (0.02, 0.08)
USUAL_EPOCHS, FEWEST_UPDATES = 4, 500


def round_and_refit(
    design: Design, levels_rad: np.ndarray, setup: TrainingSetup, settings: Quantize
) -> tuple[Design, History]:
    """Return the quantised design, and the learning curve of its linear layer.

    Each training image goes through the mask once, so an epoch is cheap. The layer learns the fixed
    speckle that rounding leaves. It also gets much nearer its best than it could while the kernels
    moved, since its readings can now be standardised.
    """
    assert design.free_space
    stack = with_mask_on_levels(design.free_space, levels_rad, setup.device)
    design = replace(design, free_space=stack)
    if settings.epochs == 0:
        return design, []
    masks, fixed = setup.network(design).free_space, _with_mirror_images(setup)
    assert masks
    # The masks stay in training mode, and so meet the errors and the noise that the flow draws.
    layer = LinearLayer(masks.train().readings, fixed, masks.samples_at_once)
    epochs = settings.epochs or max(USUAL_EPOCHS, math.ceil(FEWEST_UPDATES / fixed.batches))

    def refitted(rate: float) -> tuple[Outcome, tuple[np.ndarray, np.ndarray]]:
        layer.start_from(stack.weight, stack.bias)
        outcome = fit(layer, fixed.with_electronics_at(rate), Recipe(epochs, rate), "quantize")
        return outcome, layer.arrays()

    outcome, (weight, bias) = max(map(refitted, LEARNING_RATES), key=lambda tried: tried[0].merit)
    stack = for_whole_pixels(replace(stack, weight=weight, bias=bias), setup)
    return replace(design, free_space=stack), outcome.history


def _with_mirror_images(setup: TrainingSetup) -> TrainingSetup:
    """The setup with nothing drawn for each batch. Where the flow flips, both sides are samples."""
    dataset, lesson = setup.dataset, setup.lesson
    if setup.settings.augment.flip:
        samples, labels = dataset.train.samples, dataset.train.labels
        both = Split(np.concatenate([samples, samples[..., ::-1]]), np.concatenate([labels] * 2))
        dataset = replace(dataset, train=both)
        lesson = lesson and replace(lesson, logits=torch.cat([lesson.logits] * 2))
    settings = setup.settings.model_copy(update={"augment": Augment()})
    return replace(setup, dataset=dataset, lesson=lesson, settings=settings, _encoded={})
