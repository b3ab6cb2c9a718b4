"""Accuracy under errors in making and mounting the masks."""

from collections.abc import Iterator

import numpy as np
import torch

from hwflow.config.optics import MAX_TILT_MRAD, MaskSweep, PlateErrors
from hwflow.data import Split
from hwflow.design.free_space import FreeSpace
from hwflow.design.network import Design
from hwflow.nn.mounting import draw_fault
from hwflow.nn.trainable import HardwareErrors
from hwflow.training.setup import TrainingSetup


def sweep_mask_errors(
    design: Design, setup: TrainingSetup, split: Split, settings: MaskSweep
) -> Iterator[tuple[str, float, np.ndarray]]:
    """Yield each kind of error, a bound of it, and the accuracy on `split` in every trial.

    Every bound scales the same draws, so a curve is smooth even with few trials.
    """
    model = setup.network(design)
    stack = model.free_space
    assert stack
    yield "none", 0.0, np.array([setup.merit(model, split)])
    for kind, bound in _bounds(stack.source, settings):
        generator, accuracies = torch.Generator().manual_seed(setup.seed), []
        errors = PlateErrors(**{"shared_depth": 0.0, kind: bound})
        for _ in range(settings.trials):
            made = HardwareErrors(plates=draw_fault(stack.optics.layers, errors, generator))
            accuracies.append(setup.merit(model, split, made))
        yield kind, bound, np.array(accuracies)


def _bounds(stack: FreeSpace, settings: MaskSweep) -> list[tuple[str, float]]:
    optics = stack.optics
    mrad_per_pixel = 1000 * optics.pitch_um / max(optics.gaps_um)
    return [
        *(("lateral_um", pixels * optics.pitch_um) for pixels in settings.lateral_px),
        *(("axial_um", share * min(optics.gaps_um)) for share in settings.axial_share),
        *(("depth", share) for share in settings.depth),
        *(("shared_depth", share) for share in settings.depth),
        *(
            ("tilt_mrad", min(pixels * mrad_per_pixel, MAX_TILT_MRAD))
            for pixels in settings.tilt_px
        ),
        *(("reflectance", share) for share in settings.reflectance if not stack.plate.thin),
        *(("absorption", share) for share in settings.absorption),
    ]
