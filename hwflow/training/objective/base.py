"""What the loop and the steps may ask of a target."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from hwflow.config.flow import Model
from hwflow.config.training import Distill, Train
from hwflow.data import Dataset, Split
from hwflow.errors import InputError

Outputs = Tensor | np.ndarray
"""What a network or the files give, with a row for each sample."""

TOLERATED_DROP = 0.01
TELLING_SIGMAS = 2.33
"""Sampling gives a drop of this many standard errors once in a hundred times."""
LEAST_SKILL = 0.05
"""The share of the way from a blind score to a perfect one that the files must pass."""


@dataclass(frozen=True, eq=False)
class Lesson:
    """A teacher's outputs for every training sample, and how much they count."""

    logits: Tensor
    settings: Distill


class Objective(ABC):
    """Every loss, gradient, choice and verdict comes from here.

    Each kind has one score, which is at most 1 and better when higher. Steps hold it wherever a
    classifier's accuracy stands.
    """

    score_name: ClassVar[str]
    """The one of `figures` that is the score."""
    blind_guess: ClassVar[str]
    """What has the score of `blind_score`, in words."""
    least_agreement: ClassVar[float] = 1 - TOLERATED_DROP
    """The `agreement` with exact outputs that a quick model needs, to be trained on instead."""
    worthwhile_gain: ClassVar[float] = -math.inf
    """After a round of fine-tuning that raises the score by less, no more rounds are tried."""
    idle_activations: ClassVar[tuple[str, ...]] = ()
    """Those that change no answer when they come last in a model from elsewhere."""

    def __init__(self, dataset: Dataset, device: torch.device, lesson: Lesson | None) -> None:
        self.dataset, self.device, self.lesson = dataset, device, lesson
        self.targets = torch.from_numpy(dataset.train.labels).to(device)

    @property
    def merit_name(self) -> str:
        """The one of `figures` that choices are made on. Higher is better."""
        return self.score_name

    @property
    def scored_by(self) -> str | None:
        """The score's name in a step's result. A classifier's figures need none."""
        return self.score_name

    @property
    def signed_targets(self) -> Tensor | None:
        """The outputs that the training samples should have, where they are signed numbers."""
        return None

    def check_training(self, settings: Train) -> None:
        """Refuse the ways of training that have no meaning for this target."""
        if settings.distill:
            raise InputError("train.distill learns from a teacher's classes. Set it to null.")

    @abstractmethod
    def readout(self, model: Model) -> str | None:
        """How masks must be read for this target, or None where the flow chooses.

        Raises InputError if `model` cannot give such outputs.
        """

    @abstractmethod
    def adoption(self, count: int, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and shift that turn the outputs of a model from elsewhere into a design's.

        Args:
            count: How many outputs that model has.
            names: What each stands for, if it says.
        """

    def losses(self, outputs: Tensor, samples: Tensor) -> Tensor:
        """The loss of each of the training samples numbered `samples`, where each has its own."""
        raise NotImplementedError

    def loss(self, outputs: Tensor, samples: Tensor) -> Tensor:
        """The sum of the losses of the training samples numbered `samples`."""
        return self.losses(outputs, samples).sum()

    @abstractmethod
    def errors(self, outputs: Outputs, split: Split) -> np.ndarray:
        """A number for each sample of `split`. Their mean is 1 less the score."""

    @abstractmethod
    def figures(self, outputs: Outputs, split: Split) -> dict[str, float]:
        """How well `outputs`, a row for each sample of `split`, meet its targets."""

    @abstractmethod
    def blind_score(self, split: Split) -> float:
        """The score of outputs that ignore the samples."""

    @abstractmethod
    def agreement(self, given: Outputs, exact: Outputs) -> float:
        """How alike two sets of outputs for the same samples are: 1 where they answer alike."""

    @abstractmethod
    def exhibits(self, outputs: Outputs, split: Split) -> dict[str, np.ndarray]:
        """Small arrays that show the result, under names that the report has pictures for."""

    @staticmethod
    def examples(split: Split, count: int) -> dict[int, int | str]:
        """The places in `split` of a few samples to show, each with its class or a title."""
        chosen = range(min(count, len(split)))
        return {place: f"{split.labels[place].flat[0]:.4g}" for place in chosen}

    def score(self, outputs: Outputs, split: Split) -> float:
        return self.figures(outputs, split)[self.score_name]

    def reported(self, figures: dict[str, float], prefix: str) -> dict[str, Any]:
        """`figures` as the fields of a step's result, where the score is `<prefix>_accuracy`."""
        named = {f"{prefix}_{name}": value for name, value in figures.items()}
        scored_by = {"scored_by": self.scored_by} if self.scored_by else {}
        return named | {f"{prefix}_accuracy": figures[self.score_name]} | scored_by

    def sampling_variance(self, merits: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """About how much merits measured on so many samples vary with the choice of samples."""
        if self.dataset.is_specification:
            return np.zeros(len(merits))
        # Squared errors have a variance of twice their mean's square.
        return 2 * (1 - merits) ** 2 / counts

    def shortfall(self, designed: Outputs, read_back: Outputs, split: Split) -> str | None:
        """Why the files' outputs are too far below the design's on the same samples, if so."""
        losses = self.errors(read_back, split) - self.errors(designed, split)
        by_chance = TELLING_SIGMAS * losses.std() / np.sqrt(len(losses))
        if losses.mean() <= max(TOLERATED_DROP, by_chance * (split is not self.dataset.train)):
            return None
        return (
            f"The files' {self.score_name} is {self.score(read_back, split):.4f}, and the "
            f"design's {self.score(designed, split):.4f}."
        )

    def guesswork(self, read_back: Outputs, split: Split) -> str | None:
        """Why the files' outputs are no better than ones that ignore the samples, if so."""
        score, blind = self.score(read_back, split), self.blind_score(split)
        if score - blind >= LEAST_SKILL * (1 - blind) - 1e-6 or score >= 1 - TOLERATED_DROP:
            return None
        return (
            f"The files do no better than {self.blind_guess}: their {self.score_name} is "
            f"{score:.4f}, against {blind:.4f}."
        )


def as_array(outputs: Outputs) -> np.ndarray:
    return outputs.numpy(force=True) if isinstance(outputs, Tensor) else outputs
