"""What training aims at. All that differs between kinds of target is in one class here."""

import torch

from hwflow.data import Dataset
from hwflow.design.target import Target
from hwflow.training.objective.base import Lesson, Objective
from hwflow.training.objective.classes import Classification
from hwflow.training.objective.fields import FieldMatching, ModeSorting, ModeSortingInSpace
from hwflow.training.objective.images import Imaging
from hwflow.training.objective.numbers import Regression

__all__ = ["Lesson", "Objective", "objective_of", "objective_type"]

_TYPES: dict[str, type[Objective]] = {
    "classes": Classification,
    "numbers": Regression,
    "images": Imaging,
    "fields": FieldMatching,
    "modes": ModeSorting,
}


def objective_type(target: Target) -> type[Objective]:
    """The objective for this kind of target, for what needs no data."""
    if target.kind == "modes" and len(target.shape) == 2:
        return ModeSortingInSpace
    return _TYPES[target.kind]


def objective_of(
    dataset: Dataset, device: torch.device | str = "cpu", lesson: Lesson | None = None
) -> Objective:
    """The objective that `dataset` sets, with its training targets on `device`.

    Example:
        >>> objective = objective_of(dataset)
        >>> objective.figures(outputs, dataset.test)
        {'r2': 0.97, 'rms_error': 1.4}
    """
    return objective_type(dataset.target)(dataset, torch.device(device), lesson)
