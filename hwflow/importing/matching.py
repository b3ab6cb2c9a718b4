"""Make a perceptron take hwflow's samples and give hwflow's scores, and catch a mismatch."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from hwflow.config.imported import ImportedModel
from hwflow.data import Dataset, Split
from hwflow.errors import InputError
from hwflow.importing.classes import (
    OVERRULE,
    check_order,
    is_clearly_better,
    probe_samples,
)
from hwflow.importing.perceptron import Perceptron
from hwflow.training.objective import Objective, objective_of

_UNSCALED = {"input_scale": 1.0, "input_mean": 0.0, "input_std": 1.0}
_UNSURE_LOSS = 0.3
"""A mean cross-entropy above this is that of a model which gives the right class under 75%."""
_SURER = 10


def matched(perceptron: Perceptron, settings: ImportedModel, dataset: Dataset) -> Perceptron:
    """The perceptron with its inputs' scaling folded in, and its outputs in the data's order.

    Args:
        perceptron: As its file has it.
        settings: How it was fed in training, and which class each output is.
        dataset: Only its training samples are looked at.

    Raises:
        InputError: The model does not suit the data. It gives the settings that would, if any do.
    """
    if settings.detectors:
        raise InputError("imported.detectors places detectors behind masks. Remove it.")
    if perceptron.widths[0] != dataset.train.samples[0].size:
        sizes = " × ".join(map(str, dataset.train.samples.shape[1:]))
        advice = (
            "data.ignore_columns leaves columns out"
            if dataset.train.samples.ndim == 2
            else "Images are read in grey, and data.image_size resizes them"
        )
        raise InputError(
            f"{settings.file} takes {perceptron.widths[0]:,} values, and a sample of data.source "
            f"has {sizes}. {advice}."
        )
    objective = objective_of(replace(dataset, train=probe_samples(dataset)))
    unfed = _adopted(perceptron, settings, objective)
    if settings.check:
        _check(unfed, settings, dataset, objective)
    return _fed(unfed, settings, dataset)


def _adopted(perceptron: Perceptron, settings: ImportedModel, objective: Objective) -> Perceptron:
    """With its outputs as a design gives them."""
    count, dataset = perceptron.widths[-1], objective.dataset
    matrix, shift = objective.adoption(count, settings.classes or perceptron.classes)
    if count != matrix.shape[1]:
        raise InputError(
            f"{settings.file} has {count:,} outputs, and data.source has {dataset.outputs:,} "
            f"{dataset.target.kind}."
        )
    if perceptron.layers[-1].activation.name in objective.idle_activations:
        perceptron = perceptron.without_last_activation()
    return perceptron.followed_by(matrix, shift)


def _fed(perceptron: Perceptron, settings: ImportedModel, dataset: Dataset) -> Perceptron:
    rows, scale = dataset.train.samples.reshape(len(dataset.train), -1), settings.input_scale
    mean = scale * rows.mean(0, float) if settings.input_mean == "data" else settings.input_mean
    std: Any = settings.input_std
    if std == "data":
        # As scikit-learn's StandardScaler does, this leaves a constant input as it is.
        std = np.where(rows.max(0) > rows.min(0), scale * rows.std(0, float), 1)
    for key, values in {"input_mean": mean, "input_std": std}.items():
        if np.size(values) not in (1, rows.shape[1]):
            raise InputError(
                f"imported.{key} has {np.size(values)} values, for {rows.shape[1]} inputs."
            )
    return perceptron.fed(scale / np.array(std), -np.array(mean, float) / std)


def _check(
    unfed: Perceptron, settings: ImportedModel, dataset: Dataset, objective: Objective
) -> None:
    """Judge the model on the few samples that `objective` holds."""
    probe = objective.dataset.train
    stated = _fed(unfed, settings, dataset).scores(probe.samples)
    others = [
        (scaling, _fed(unfed, settings.model_copy(update=scaling), dataset).scores(probe.samples))
        for scaling in (_UNSCALED | changes for changes in _usual_scalings(probe.samples))
    ]
    for scaling, outputs in sorted(others, key=lambda other: _rank(objective, other[1], probe)):
        is_better = is_clearly_better(objective, outputs, stated, probe)
        if is_better or _is_far_surer(objective, outputs, stated, probe):
            changes = " ".join(
                f"--set imported.{key}={value}"
                for key, value in scaling.items()
                if value != getattr(settings, key)
            )
            raise InputError(
                f"{settings.file} seems to have been trained on inputs that were scaled otherwise. "
                f"On training samples it has {_told(objective, stated, probe)} as they are given, "
                f"and {_told(objective, outputs, probe)} with {changes}. {_scaling_rule(probe)} "
                f"Set these as they were in training. {OVERRULE}"
            )
    check_order(objective, stated, probe, settings.classes or unfed.classes)
    if objective.guesswork(stated, probe):
        raise InputError(
            f"{settings.file} does no better than guessing: on training samples it has "
            f"{_told(objective, stated, probe)}. Is data.source what it was trained on, with its "
            f"columns in the same order, or its images flattened row by row? "
            f"{_scaling_rule(probe)} {OVERRULE}"
        )


def _usual_scalings(samples: np.ndarray) -> list[dict[str, Any]]:
    """The ways in which people commonly prepare such samples for training."""
    mean, std = (float(f"{value:.4g}") for value in (samples.mean(), samples.std() or 1))
    standardised: list[dict[str, Any]] = [
        {"input_mean": mean, "input_std": std},
        {"input_mean": "data", "input_std": "data"},
    ]
    if samples.ndim == 2:
        largest = float(np.abs(samples).max()) or 1.0
        return [{}, {"input_std": largest}, {"input_std": 255.0}, *standardised]
    # Pixels that were whole numbers lie one over the white level apart.
    levels = float(round(1 / np.diff(np.unique(samples)).min(initial=1)))
    raw = [{"input_scale": white} for white in sorted({min(levels, 255.0), 255.0})]
    return [{}, *raw, {"input_mean": 0.5, "input_std": 0.5}, *standardised]


def _loss(objective: Objective, outputs: np.ndarray) -> float:
    every = torch.arange(len(outputs))
    return float(objective.loss(torch.from_numpy(outputs).float(), every)) / len(outputs)


def _rank(objective: Objective, outputs: np.ndarray, probe: Split) -> tuple[float, float]:
    return -objective.score(outputs, probe), _loss(objective, outputs)


def _is_far_surer(
    objective: Objective, other: np.ndarray, stated: np.ndarray, probe: Split
) -> bool:
    """Inputs that are too faint may still be sorted rightly, but only just."""
    is_as_right = objective.score(other, probe) >= objective.score(stated, probe)
    unsure = _loss(objective, stated)
    return is_as_right and unsure > max(_UNSURE_LOSS, _SURER * _loss(objective, other))


def _told(objective: Objective, outputs: np.ndarray, probe: Split) -> str:
    score, loss = objective.score(outputs, probe), _loss(objective, outputs)
    return f"{objective.score_name} {score:.3f} and loss {loss:.3g}"


def _scaling_rule(probe: Split) -> str:
    x = "a table's value as it is stored" if probe.samples.ndim == 2 else "a pixel from 0 to 1"
    return f"The model is given (input_scale·x − input_mean)/input_std, where x is {x}."
