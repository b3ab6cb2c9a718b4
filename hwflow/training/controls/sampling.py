"""How far a score would move on another test set of the same size."""

import math

import numpy as np

from hwflow.data import Split
from hwflow.training.objective import Objective


def sampling_error(merit: float, objective: Objective, split: Split) -> float:
    """The standard error of a figure of merit on `split`: √(p(1 − p)/n) for an accuracy p."""
    count = float(len(split))
    if objective.merit_name == "balanced_accuracy":
        # A mean of the classes' recalls is only as sure as its rarest classes allow.
        sizes = np.unique(split.labels, return_counts=True)[1]
        count = len(sizes) ** 2 / float(np.sum(1 / sizes))
    if objective.score_name == "accuracy":
        # A perfect score on a few samples is no certainty, so it counts as one mistake.
        merit = min(merit, 1 - 1 / max(len(split), 2))
    return math.sqrt(objective.sampling_variance(np.array([merit]), np.array([count]))[0])
