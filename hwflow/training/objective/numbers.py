"""Regression."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hwflow.config.flow import Model
from hwflow.data import Dataset, Split
from hwflow.errors import InputError
from hwflow.training.objective.base import Lesson, Objective, Outputs, as_array

_MOST_SHOWN = 2000


class Regression(Objective):
    """Mean squared error, scored by R². Several numbers count alike, whatever their units.

    The network gives each number less its mean, over its standard deviation.
    """

    score_name = "r2"
    blind_guess = "always giving the mean"

    def __init__(self, dataset: Dataset, device: torch.device, lesson: Lesson | None) -> None:
        super().__init__(dataset, device, lesson)
        offset, scale = map(self.targets.new_tensor, (dataset.target.offset, dataset.target.scale))
        self.targets = ((self.targets - offset) / scale).float()

    @property
    def signed_targets(self) -> Tensor:
        return self.targets

    def readout(self, model: Model) -> None:
        if model.has_mesh and not model.mesh.trained_detectors:
            raise InputError(
                "Numbers need an offset on each detector. Set model.mesh.trained_detectors to true."
            )
        if not model.has_mesh and model.optics.readout == "detectors":
            raise InputError(
                "The shares of light on single detectors have a fixed sum, so they cannot be "
                "numbers. Set model.optics.readout to hybrid or differential."
            )

    def adoption(self, count: int, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        offset, scale = np.array([self.dataset.target.offset, self.dataset.target.scale])
        return np.diag(1 / scale), -offset / scale

    def losses(self, outputs: Tensor, samples: Tensor) -> Tensor:
        wanted = self.targets[samples]
        if self.lesson:
            wanted = self.lesson.logits[samples].lerp(wanted, self.lesson.settings.alpha)
        return (outputs.float() - wanted).square().mean(1)

    def errors(self, outputs: Outputs, split: Split) -> np.ndarray:
        # Where a few samples happen to have one value, the training data's spread stands in.
        is_varied = np.ptp(split.labels, axis=0) > 0
        spread = np.where(is_varied, split.labels.std(0), self.dataset.target.scale)
        return np.mean((self._misses(outputs, split) / spread) ** 2, axis=1)

    def figures(self, outputs: Outputs, split: Split) -> dict[str, float]:
        return {
            "r2": float(1 - self.errors(outputs, split).mean()),
            "rms_error": float(np.sqrt(np.mean(self._misses(outputs, split) ** 2))),
        }

    def blind_score(self, split: Split) -> float:
        return 0.0

    def agreement(self, given: Outputs, exact: Outputs) -> float:
        return float(1 - np.mean((as_array(given) - as_array(exact)) ** 2))

    def exhibits(self, outputs: Outputs, split: Split) -> dict[str, np.ndarray]:
        """The wanted and the given numbers of some samples, and each number's error over all."""
        some = slice(None, None, -(-len(split) // _MOST_SHOWN))
        misses = self._misses(outputs, split)
        return {
            "numbers": np.array([split.labels[some], (split.labels + misses)[some]]),
            "rms_errors": np.sqrt(np.mean(misses**2, axis=0)),
        }

    def _misses(self, outputs: Outputs, split: Split) -> np.ndarray:
        return self.dataset.target.numbers(as_array(outputs)) - split.labels
