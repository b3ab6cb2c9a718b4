"""Classification."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hwflow.config.flow import Model
from hwflow.config.training import Distill, Train
from hwflow.data import Dataset, Split
from hwflow.design.network import Design
from hwflow.training.objective import significance
from hwflow.training.objective.base import Lesson, Objective, Outputs, as_array

UNEVEN_RATIO = 2
"""Classes are uneven when the commonest has more than this many times the rarest's samples."""
MIN_AGREEMENT = 0.95
"""The share of the exact decisions that a model must match to stand in for them."""


class Classification(Objective):
    """Cross-entropy, scored by accuracy.

    Where classes are uneven, each counts alike in the loss and in choices. Otherwise the best way
    to a high accuracy would be to ignore the rare ones.
    """

    score_name = "accuracy"

    def __init__(self, dataset: Dataset, device: torch.device, lesson: Lesson | None) -> None:
        super().__init__(dataset, device, lesson)
        counts = self.targets.bincount(minlength=len(dataset.classes)).clamp(min=1)
        is_uneven = counts.max() > UNEVEN_RATIO * counts.min()
        self.class_weights = len(self.targets) / (len(counts) * counts) if is_uneven else None
        """What a sample of each class counts for, 1 on average. None where classes are even."""

    @property
    def merit_name(self) -> str:
        return "accuracy" if self.class_weights is None else "balanced_accuracy"

    @property
    def scored_by(self) -> None:
        return None

    def check_training(self, settings: Train) -> None:
        """A classifier takes them all."""

    def readout(self, model: Model) -> None:
        return None

    def losses(self, outputs: Tensor, samples: Tensor) -> Tensor:
        outputs, labels = outputs.float(), self.targets[samples]
        losses = functional.cross_entropy(outputs, labels, reduction="none")
        if self.lesson:
            alpha = self.lesson.settings.alpha
            soft = _divergence(outputs, self.lesson.logits[samples], self.lesson.settings)
            losses = alpha * losses + (1 - alpha) * soft
        if self.class_weights is not None:
            losses = losses * self.class_weights[labels]
        return losses

    def errors(self, outputs: Outputs, split: Split) -> np.ndarray:
        return _answers(outputs) != split.labels

    def figures(self, outputs: Outputs, split: Split) -> dict[str, float]:
        is_right = ~self.errors(outputs, split)
        figures = {"accuracy": float(is_right.mean())}
        if self.class_weights is not None:
            recalls = [is_right[split.labels == label].mean() for label in np.unique(split.labels)]
            figures["balanced_accuracy"] = float(np.mean(recalls))
        return figures

    def blind_score(self, split: Split) -> float:
        return float(np.bincount(split.labels).max() / len(split))

    def stands_in(self, modelled: Tensor, exact: Tensor) -> bool:
        return bool(np.mean(_answers(modelled) == _answers(exact)) >= MIN_AGREEMENT)

    def exhibits(self, outputs: Outputs, split: Split) -> dict[str, np.ndarray]:
        """Counts of samples, by (true class, predicted class)."""
        classes = outputs.shape[1]
        counts = np.bincount(split.labels * classes + _answers(outputs), minlength=classes**2)
        return {"confusion": counts.reshape(classes, classes)}

    @staticmethod
    def predictions(design: Design, outputs: Tensor) -> list[dict[str, Any]]:
        shares, labels = outputs.softmax(1).max(1)
        return [
            {"class": design.classes[label], "probability": share}
            for label, share in zip(labels.tolist(), shares.tolist(), strict=True)
        ]

    @staticmethod
    def examples(split: Split, count: int) -> dict[int, int | str]:
        labels, first = np.unique(split.labels, return_index=True)
        return dict(zip(first[:count].tolist(), labels[:count].tolist(), strict=True))

    def sampling_variance(self, merits: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return merits * (1 - merits) / counts

    def shortfall(self, designed: Outputs, read_back: Outputs, split: Split) -> str | None:
        return significance.shortfall(split.labels, _answers(designed), _answers(read_back))

    def guesswork(self, read_back: Outputs, split: Split) -> str | None:
        return significance.guesswork(split.labels, _answers(read_back))


def _answers(outputs: Outputs) -> np.ndarray:
    return as_array(outputs).argmax(1)


def _divergence(student: Tensor, teacher: Tensor, settings: Distill) -> Tensor:
    """The OD²NN paper's Eq. 7, with Hinton's factor T² so that α means the same at any T."""
    temperature = settings.temperature
    student, teacher = ((logits / temperature).log_softmax(1) for logits in (student, teacher))
    terms = functional.kl_div(student, teacher, reduction="none", log_target=True)
    return temperature**2 * terms.sum(1)
