"""Retrain a made chip's heaters against its measured errors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hwflow.config.training import Calibrate
from hwflow.design.circuit import TWO_PI, Heater
from hwflow.design.network import Design
from hwflow.design.variation import Errors
from hwflow.nn.network import Network
from hwflow.nn.phases import phase_groups
from hwflow.training.loop import Recipe, fit
from hwflow.training.task import Task


def made_chip(
    design: Design, errors: Sequence[Errors], task: Task, noise_shares: Sequence[float]
) -> Network:
    """The network that `design`'s drive table gives on a chip with these errors."""
    model = task.network(design)
    for stage, layer_errors, noise_share in zip(model.stages, errors, noise_shares, strict=True):
        stage.mesh.errors, stage.noise_share = layer_errors, noise_share
    return model


def calibrate(
    design: Design,
    measured: Sequence[Errors],
    task: Task,
    settings: Calibrate,
    noise_shares: Sequence[float],
) -> Design:
    """New phases for every heater on the chip, unpowered ones too, and new gains."""
    start = design.with_circuits(
        replace(
            circuit,
            heater=circuit.has_heater * np.uint8(Heater.DRIVEN),
            phase_rad=np.mod(circuit.phase_rad - circuit.has_heater * errors.own_rad, TWO_PI),
        )
        for circuit, errors in zip(design.circuits, measured, strict=True)
    )
    model = made_chip(start, measured, task, noise_shares)
    if model.free_space:
        model.free_space.requires_grad_(False)
    for group in phase_groups(model):
        # Delays are already made. A heater's zero is now arbitrary, so it may wrap past it.
        group.requires_grad_(group.is_heated)
        group.stops_at_zero = False
    fit(model, task, Recipe(settings.epochs, settings.learning_rate), "calibrate")
    return replace(design, layers=model.design().layers)
