"""Which class each output of an imported classifier stands for."""

import json
import shlex
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from hwflow.data import Dataset, Split
from hwflow.errors import InputError
from hwflow.training.chips.monte_carlo import spread_evenly
from hwflow.training.objective import Objective

OVERRULE = "If they are right as they stand, --set imported.check=false."
_PROBE_SAMPLES = 2000
_CLEARLY_FEWER_ERRORS = 2 / 3


def probe_samples(dataset: Dataset) -> Split:
    """Enough training samples to judge a model by, from all through the data."""
    return spread_evenly(dataset.train, _PROBE_SAMPLES)


def is_clearly_better(
    objective: Objective, other: np.ndarray, stated: np.ndarray, probe: Split
) -> bool:
    """Whether the `other` outputs make far fewer errors, by more than sampling explains."""
    errors, stated_errors = (objective.errors(each, probe).mean() for each in (other, stated))
    is_far = errors < _CLEARLY_FEWER_ERRORS * stated_errors
    return bool(is_far and objective.shortfall(other, stated, probe))


def check_order(
    objective: Objective, scores: np.ndarray, probe: Split, named: Sequence[str]
) -> None:
    """Refuse scores that suit the classes in another order. `named` is that of the outputs."""
    classes = objective.dataset.classes
    if (confusion := objective.exhibits(scores, probe).get("confusion")) is None:
        return
    best_column = linear_sum_assignment(confusion, maximize=True)[1]
    if not is_clearly_better(objective, scores[:, best_column], scores, probe):
        return
    meant = {classes[column]: name for name, column in zip(classes, best_column, strict=True)}
    order = json.dumps([meant[name] for name in named or classes], ensure_ascii=False)
    raise InputError(
        "The outputs seem to be in another order than the classes. On training samples the "
        f"accuracy is {objective.score(scores, probe):.3f} as they stand, and "
        f"{objective.score(scores[:, best_column], probe):.3f} with "
        f"--set {shlex.quote(f'imported.classes={order}')}. {OVERRULE}"
    )
