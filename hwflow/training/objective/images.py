"""Output images: holograms, beam shaping and imaging."""

import numpy as np
import torch
from torch import Tensor

from hwflow.config.flow import Model
from hwflow.data import Split
from hwflow.errors import InputError
from hwflow.training.objective.base import Outputs
from hwflow.training.objective.light import (
    TINY,
    LightObjective,
    beside_targets,
    by_wavelength,
    decibels,
    fidelity,
    power,
)

EFFICIENCY_WEIGHT = 0.1
"""Of −log(efficiency) in the loss. Without it, a faint image would be as good as a bright one."""
_WHOLE_IMAGE = (1, 2)


class Imaging(LightObjective):
    """The squared error of each image at its best exposure, as a share of the target's square.

    An output is the share of the input's light on each pixel. One exposure serves all of a sample's
    wavelengths, so their balance counts.
    """

    blind_guess = "even light"

    def readout(self, model: Model) -> str:
        if model.has_mesh:
            raise InputError("Output images need masks alone. Set model.kind to diffractive.")
        self._check_wavelengths(model)
        return "image"

    def loss(self, outputs: Tensor, samples: Tensor) -> Tensor:
        given = by_wavelength(outputs.float())
        wanted = by_wavelength(self.targets[samples]).expand(given.shape)
        faintness = -(_efficiency(given, wanted) + TINY).log()
        # Shares of the light are so small that their squares would be lost beside TINY.
        bright = given / (given.detach().amax(_WHOLE_IMAGE, keepdim=True) + TINY)
        return (1 - fidelity(bright, wanted, _WHOLE_IMAGE) + EFFICIENCY_WEIGHT * faintness).sum()

    def errors(self, outputs: Outputs, split: Split) -> np.ndarray:
        return 1 - fidelity(*beside_targets(outputs, split), _WHOLE_IMAGE).numpy()

    def figures(self, outputs: Outputs, split: Split) -> dict[str, float]:
        given, wanted = beside_targets(outputs, split)
        errors = 1 - fidelity(given, wanted, _WHOLE_IMAGE)
        mean_squares = errors.clamp(min=0) * wanted.square().mean(_WHOLE_IMAGE)
        noise = mean_squares / wanted.amax(_WHOLE_IMAGE).square()
        return {
            "fidelity": float(1 - errors.mean()),
            "psnr_db": -float(np.mean([decibels(each) for each in noise])),
            "efficiency": float(_efficiency(given, wanted).mean()),
        }

    def blind_score(self, split: Split) -> float:
        return self.score(torch.ones(split.labels.shape), split)


def _efficiency(given: Tensor, wanted: Tensor) -> Tensor:
    """The share of the light in the copy of the target that fits best, over the wavelengths.

    For a target of black and white, it is the share that lands on the white.
    """
    brightness = (given * wanted).sum(_WHOLE_IMAGE) / power(wanted, _WHOLE_IMAGE)
    return brightness * wanted.sum(_WHOLE_IMAGE) / given.shape[1]
