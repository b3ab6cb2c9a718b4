"""Retrain a made chip through its twin, and refine it on the bench.

A made chip has scrambled the delays that its design was trained with, so its heaters must find
another solution. Many would gain from a drive a little below zero, which costs nearly 2π. So they
are first trained as if they could cool. Then those that gain most are taken a whole turn higher, as
far as the power allows, and all are trained again with a stop at zero.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hwflow.config.training import Calibrate, Distill
from hwflow.data import Split
from hwflow.lab.aligning import first_model
from hwflow.lab.calibration import Calibration
from hwflow.lab.exported import ExportedChip
from hwflow.lab.network import TwinNetwork
from hwflow.lab.readings import Bench
from hwflow.lab.twin import Twin
from hwflow.training.chips.power import POWER_L1, left_for_meshes_mw, usual_cap_rad, whole_turns_rad
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.objective import Lesson, objective_of
from hwflow.training.setup import TrainingSetup

_DISTILL = Distill(alpha=0.3, temperature=2)
_USUAL_EPOCHS, _FEWEST_UPDATES = 40, 1000
_UPDATES_OF_ALL_STARTS, _MOST_STARTS = 6000, 6
_UNBOUNDED_SHARE, _SHARE_AFTER_DRIFT = 0.3, 0.25
"""Of the epochs."""
_REFINING = {"batch_size": 32, "electronics_learning_rate": 5e-4}
_REFINING_RATE = 2e-3
_CHECKED_SHARE = 0.125


def retrain(
    chip: ExportedChip,
    twin: Twin,
    setup: TrainingSetup,
    settings: Calibrate,
    most_power_mw: float = math.inf,
    start: Calibration | None = None,
) -> Calibration:
    """New drives and electronics for the chip that `twin` describes. It takes no readings.

    `most_power_mw` is for all heaters, the encoders' at their mean. `start` is the calibration from
    before the chip drifted, which needs only a short training.
    """
    drawn, rate = TwinNetwork.as_drawn(chip), settings.learning_rate
    setup = _on_cpu(setup)
    if setup.lesson is None:
        setup = replace(setup, lesson=Lesson(_scores(drawn, setup, setup.dataset.train), _DISTILL))
    epochs = settings.epochs
    if epochs is None:
        epochs = max(_USUAL_EPOCHS, math.ceil(_FEWEST_UPDATES / setup.batches))
    if start:
        model = TwinNetwork(chip, twin, start)
        recipe = Recipe(math.ceil(_SHARE_AFTER_DRIFT * epochs), rate / 2, POWER_L1, keep_best=False)
        _fit_within_power(model, chip, setup, recipe, most_power_mw)
        return model.calibration()

    starts = np.clip(_UPDATES_OF_ALL_STARTS // max(epochs * setup.batches, 1), 1, _MOST_STARTS)
    unbounded, models = int(_UNBOUNDED_SHARE * epochs), []
    rng = np.random.default_rng(setup.seed)
    for number in range(starts if settings.epochs is None else 1):
        model = first_model(chip, twin, drawn, rng if number else None)
        model.let_heaters_cool(True)
        outcome = fit(model, setup, Recipe(unbounded, rate, keep_best=False), "retrain")
        most_rad = _mesh_cap_rad(model, chip, most_power_mw)
        _hand_out_turns(model.mesh.value, outcome.sensitivity.get(model.mesh.value), most_rad)
        model.let_heaters_cool(False)
        recipe = Recipe(epochs - unbounded, rate, POWER_L1, keep_best=False)
        _fit_within_power(model, chip, setup, recipe, most_power_mw)
        models.append(model)
    return _best(models, drawn, setup).calibration()


def refine(
    chip: ExportedChip,
    twin: Twin,
    start: Calibration,
    setup: TrainingSetup,
    bench: Bench,
    readings: int,
    most_power_mw: float = math.inf,
) -> Calibration:
    """Train on with measured outputs and the twin's gradient, in at most so many `readings`.

    Validation samples are read on the bench before and after, and the better drives are kept.
    """
    data, samples = setup.dataset, readings // len(chip.layers)
    checked = min(len(data.validation), int(_CHECKED_SHARE * samples))
    trained = min(len(data.train), samples - 2 * checked)
    if not checked:
        return start
    rng = np.random.default_rng(setup.seed)
    train, validation = (
        Split(split.samples[chosen], split.labels[chosen])
        for split, count in ((data.train, trained), (data.validation, checked))
        for chosen in [rng.permutation(len(split))[:count]]
    )
    few = TrainingSetup(
        replace(data, train=train, validation=validation),
        setup.settings.model_copy(update=_REFINING),
        setup.seed,
    )
    # On so few samples, the twin's own answers are a steadier aim than the labels.
    model = TwinNetwork(chip, twin, start)
    few = replace(few, lesson=Lesson(_scores(model, few, train), _DISTILL))
    model.bench = bench
    cap_rad = _mesh_cap_rad(model, chip, most_power_mw)
    epochs = (samples - checked) // (trained + checked)
    fit(model, few, Recipe(epochs, _REFINING_RATE, power_cap_rad=cap_rad), "refine")
    refined = model.calibration()
    return refined if refined.power_mw(chip) <= most_power_mw else start


def _on_cpu(setup: TrainingSetup) -> TrainingSetup:
    """The twin's kernel runs there. A fit is too short for a checkpoint, and is one chip's own."""
    lesson = setup.lesson and replace(setup.lesson, logits=setup.lesson.logits.cpu())
    return TrainingSetup(setup.dataset, setup.settings, setup.seed, lesson=lesson)


@torch.no_grad()
def _scores(model: TwinNetwork, setup: TrainingSetup, split: Split) -> Tensor:
    parts = setup.encoded(model, split).split(model.samples_at_once)
    return torch.cat([model.eval().respond(part) for part in parts])


@torch.no_grad()
def _hand_out_turns(drive_rad: Tensor, sensitivity: Tensor | None, most_rad: float) -> None:
    """Lift the negative drives that matter most by 2π, within `most_rad`. Stop the rest at zero."""
    weight = 1.0 if sensitivity is None else sensitivity.sqrt().numpy()
    drive_rad += torch.from_numpy(whole_turns_rad(drive_rad.numpy(force=True), most_rad, weight))
    drive_rad.clamp_(min=0)


def _mesh_cap_rad(model: TwinNetwork, chip: ExportedChip, most_power_mw: float) -> float:
    encoders_mw = chip.mw_per_rad * sum(float(each.encoder.mean_rad.sum()) for each in model.stages)
    left_rad = left_for_meshes_mw(most_power_mw, encoders_mw) / chip.mw_per_rad
    return min(usual_cap_rad(float(chip.nominal_drive_rad[~chip.in_encoder].sum())), left_rad)


def _fit_within_power(
    model: TwinNetwork,
    chip: ExportedChip,
    setup: TrainingSetup,
    recipe: Recipe,
    most_power_mw: float,
) -> None:
    """Training moves the encoders' power too, so it may have to go on under a lower cap."""
    while True:
        capped = replace(recipe, power_cap_rad=_mesh_cap_rad(model, chip, most_power_mw))
        fit(model, setup, capped, "retrain")
        if model.calibration().power_mw(chip) <= most_power_mw:
            return
        # With no epochs left, a fit only scales the meshes' drives down to the cap.
        recipe = replace(recipe, epochs=recipe.epochs // 3, learning_rate=recipe.learning_rate / 3)


def _best(models: list[TwinNetwork], drawn: TwinNetwork, setup: TrainingSetup) -> TwinNetwork:
    """By the loss on validation data. Over a few dozen samples, an accuracy is mostly luck."""
    validation = setup.dataset.validation
    lesson = Lesson(_scores(drawn, setup, validation), _DISTILL)
    judge = objective_of(replace(setup.dataset, train=validation), lesson=lesson)
    every = torch.arange(len(validation))
    return min(models, key=lambda each: float(judge.loss(_scores(each, setup, validation), every)))
