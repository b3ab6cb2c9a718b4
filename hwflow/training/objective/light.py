"""What the targets share whose result is the light itself."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hwflow.config.flow import Model
from hwflow.config.training import Augment, Train
from hwflow.data import Split
from hwflow.errors import InputError
from hwflow.training.objective.base import TOLERATED_DROP, Objective, Outputs, as_array

TINY = 1e-20
"""Keeps a quotient or a logarithm finite where there is no light."""
SAMPLES_SHOWN = 6
_FLOOR_DB = -120.0


class LightObjective(Objective):
    """Masks give (samples, wavelengths, rows, columns), and a mesh (samples, ports)."""

    score_name = "fidelity"
    # Real plates pass less light than ideal ones, and no training wins all of it back.
    worthwhile_gain = TOLERATED_DROP

    def check_training(self, settings: Train) -> None:
        super().check_training(settings)
        if settings.augment != Augment():
            raise InputError(
                "train.augment would move the inputs and not their targets. Remove it."
            )

    def adoption(self, count: int, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        raise InputError(f"A perceptron gives classes or numbers, not {self.dataset.target.kind}.")

    def agreement(self, given: Outputs, exact: Outputs) -> float:
        return float(fidelity(by_wavelength(given), by_wavelength(exact), dim=2).mean())

    def exhibits(self, outputs: Outputs, split: Split) -> dict[str, np.ndarray]:
        """The first few samples, and the light that is wanted and given for them."""
        arrays = {"inputs": split.samples, "wanted": split.labels, "given": as_array(outputs)}
        count = SAMPLES_SHOWN if split.labels.ndim > 2 else len(split)
        return {name: values[:count] for name, values in arrays.items()}

    def _check_wavelengths(self, model: Model) -> None:
        given, lit = self.dataset.target.wavelengths, len(model.optics.wavelengths_um)
        if given not in (1, lit):
            raise InputError(
                f"Each sample has targets for {given} wavelengths, and the masks are lit at {lit}. "
                "List the second and later ones in model.optics.other_wavelengths_um."
            )


def by_wavelength(light: Outputs) -> Tensor:
    """As (samples, wavelengths, pixels or ports)."""
    light = torch.as_tensor(light)
    return light[:, None] if light.ndim == 2 else light.flatten(2)


def beside_targets(outputs: Outputs, split: Split) -> tuple[Tensor, Tensor]:
    """The given and the wanted light by wavelength, in one shape and in double precision."""
    given, wanted = (by_wavelength(light).detach().cpu() for light in (outputs, split.labels))
    dtype = torch.promote_types(wanted.dtype, torch.float64)
    return given.to(dtype), wanted.to(dtype).expand(given.shape)


def power(light: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """Σ|light|² along `dim`."""
    return squared(light).sum(dim)


def squared(values: Tensor) -> Tensor:
    """|values|², with a gradient at zero too."""
    return (values * values.conj()).real


def fidelity(given: Tensor, wanted: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    """|⟨wanted, given⟩|² over both norms' squares: 1 where they differ only by a factor."""
    overlap = (wanted.conj() * given).sum(dim)
    return squared(overlap) / (power(wanted, dim) * power(given, dim) + TINY)


def decibels(ratio: Tensor | np.ndarray | float) -> float:
    return max(10 * math.log10(float(ratio) + TINY), _FLOOR_DB)
