"""Classification."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hwflow.config.flow import Model
from hwflow.config.training import Distill, Train
from hwflow.data import Dataset, Split
from hwflow.errors import InputError, first_few
from hwflow.training.objective import significance
from hwflow.training.objective.base import Lesson, Objective, Outputs, as_array

UNEVEN_RATIO = 2
"""Classes are uneven when the commonest has more than this many times the rarest's samples."""


class Classification(Objective):
    """Cross-entropy, scored by accuracy.

    Where classes are uneven, each counts alike in the loss and in choices. Otherwise the best way
    to a high accuracy would be to ignore the rare ones.
    """

    score_name = "accuracy"
    least_agreement = 0.95
    # It turns scores into probabilities, as a softmax does.
    idle_activations = ("sigmoid",)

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

    def adoption(self, count: int, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        classes = self.dataset.classes
        # One output for two classes gives the log-odds of the second.
        is_log_odds = count == 1 and len(classes) == 2
        matrix = np.array([[-0.5], [0.5]]) if is_log_odds else np.eye(len(classes))
        return matrix[output_order(names, classes)], np.zeros(len(classes))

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

    def agreement(self, given: Outputs, exact: Outputs) -> float:
        return float(np.mean(_answers(given) == _answers(exact)))

    def exhibits(self, outputs: Outputs, split: Split) -> dict[str, np.ndarray]:
        """Counts of samples, by (true class, predicted class)."""
        classes = outputs.shape[1]
        counts = np.bincount(split.labels * classes + _answers(outputs), minlength=classes**2)
        return {"confusion": counts.reshape(classes, classes)}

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


def output_order(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """For each class, the output that `names` gives it. Unnamed outputs are in their order."""
    if not names:
        return np.arange(len(classes))
    if sorted(names) != sorted(classes):
        raise InputError(
            f"The outputs stand for {first_few(names)}, and the classes of data.source are "
            f"{first_few(classes)}. List those in imported.classes, in the outputs' order."
        )
    return np.array([names.index(name) for name in classes])


def _answers(outputs: Outputs) -> np.ndarray:
    return as_array(outputs).argmax(1)


def _divergence(student: Tensor, teacher: Tensor, settings: Distill) -> Tensor:
    """The OD²NN paper's Eq. 7, with Hinton's factor T² so that α means the same at any T."""
    temperature = settings.temperature
    student, teacher = ((logits / temperature).log_softmax(1) for logits in (student, teacher))
    terms = functional.kl_div(student, teacher, reduction="none", log_target=True)
    return temperature**2 * terms.sum(1)
