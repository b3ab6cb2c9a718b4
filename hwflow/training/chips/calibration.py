"""Retrain a made chip's heaters against its measured errors."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hwflow.config.training import Calibrate
from hwflow.design.cancelling import cancelling_rad
from hwflow.design.circuit import TWO_PI, Circuit, Heater
from hwflow.design.network import Design, MeshLayer
from hwflow.design.variation import KnownErrors
from hwflow.nn.mesh.sample_sweep import SampleSweep
from hwflow.nn.phases import phase_groups
from hwflow.training.chips.disturbance import made_chip
from hwflow.training.chips.fabrication import Fabrication, LaidLayer
from hwflow.training.chips.levelling import Leveller
from hwflow.training.chips.monte_carlo import trials
from hwflow.training.chips.power import (
    POWER_L1,
    left_for_meshes_mw,
    usual_cap_rad,
    whole_turns_rad,
)
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.setup import TrainingSetup

UNMEASURED = ("couplers", "heaters", "drive", "receiver")
"""What a chip has besides the phases that are measured."""
_ROUNDS = 12
"""A change of drive changes the heat by a tenth as much, so each round gains a digit."""
_MOST_RAD = TWO_PI - 1e-5


@dataclass(frozen=True, eq=False)
class MeasuredChip:
    """One made chip, whose phase errors a lab has measured."""

    design: Design
    """As it was drawn and driven."""
    errors: Sequence[KnownErrors]
    allows_for_heat: bool
    """Whether the design's phases cancel the heat of its own drives."""
    lay_out: Callable[[Design], Fabrication]
    """The chip's layout under other drives."""
    most_power_mw: float
    """For all its heaters, the encoders' at their mean."""


def calibrate(chip: MeasuredChip, setup: TrainingSetup, settings: Calibrate) -> Design:
    """New phases for every heater of a built design, unpowered ones too, and new gains."""
    drawn, epochs = chip.lay_out(chip.design), setup.epochs(settings)
    layers = map(_with_trimmed_encoder, chip.design.layers, drawn.layers, chip.errors)
    design = replace(chip.design, layers=tuple(layers))
    # Only training can make up for the turns that a heater is denied.
    usual_rad = usual_cap_rad(_sum_rad(design.circuits)) if epochs else np.inf
    laid = chip.lay_out(design)
    design = _cancelling(chip, design, drawn, laid, min(usual_rad, _left_rad(chip, laid)))
    while True:
        cap_rad = min(usual_rad, _left_rad(chip, laid))
        recipe = Recipe(epochs, settings.learning_rate, POWER_L1, power_cap_rad=cap_rad)
        design = _retrained(design, chip.errors, laid, setup, recipe)
        # Training moves the encoders' power too, so it may have to go on under a lower cap.
        laid, epochs = chip.lay_out(design), epochs // 3
        if _mw_per_rad(laid) * _sum_rad(laid.circuits) <= chip.most_power_mw:
            return design


def chip_accuracy(
    design: Design,
    known: Sequence[KnownErrors],
    fabrication: Fabrication,
    setup: TrainingSetup,
    drawn: Collection[str],
    draws: int,
) -> float:
    """Mean test accuracy of a drive table on one chip, over draws of the errors not known."""
    model = setup.network(design)
    disturb = made_chip(model, fabrication, drawn, known)
    test = setup.dataset.test
    return float(trials(model, disturb, setup, test, draws, "testing the chip").mean())


def _retrained(
    design: Design,
    measured: Sequence[KnownErrors],
    laid: Fabrication,
    setup: TrainingSetup,
    recipe: Recipe,
) -> Design:
    model = setup.network(design)
    if model.free_space:
        model.free_space.requires_grad_(False)
    for group in phase_groups(model):
        group.requires_grad_(group.is_heated)  # Delays are already made.
    fit(model, setup, recipe, "calibrate", made_chip(model, laid, UNMEASURED, measured))
    return setup.with_typical_values(replace(design, layers=model.design().layers))


def _with_trimmed_encoder(layer: MeshLayer, laid: LaidLayer, errors: KnownErrors) -> MeshLayer:
    if not (layer.encoder and laid.feed):
        return layer
    in_feed, no_spares = errors.cut_at(len(laid.feed))[0], np.zeros(len(laid.feed), bool)
    trim_rad = cancelling_rad(laid.feed, no_spares, in_feed.offset_rad, in_feed.lead_rad)
    return replace(layer, encoder=replace(layer.encoder, trim_rad=trim_rad[laid.feed.has_heater]))


def _cancelling(
    chip: MeasuredChip, design: Design, drawn: Fabrication, laid: Fabrication, cap_rad: float
) -> Design:
    """Drive the meshes to cancel the measured errors, and the heat that doing so brings."""
    meshes = design.circuits
    sweeps = [SampleSweep.of(mesh) for mesh in meshes]
    levellers = [
        Leveller(sweep.program, np.ones(mesh.has_heater.sum(), bool), design.keeps_output_phases)
        for sweep, mesh in zip(sweeps, meshes, strict=True)
    ]

    def by_slot(errors: Sequence[KnownErrors]) -> list[np.ndarray]:
        """A mesh's elements are the last of its layer's."""
        return [
            sweep.angles(whole.offset_rad[first:], whole.lead_rad[first:])
            for sweep, mesh, whole in zip(sweeps, meshes, errors, strict=True)
            for first in [len(whole.offset_rad) - len(mesh)]
        ]

    measured, allowed_for = by_slot(chip.errors), by_slot(drawn.of_driving(meshes, False))
    nominal_rad = drive_rad = np.concatenate([mesh.drive_rad()[mesh.has_heater] for mesh in meshes])
    for done in range(_ROUNDS):
        heat = by_slot(laid.of_driving(_driven_at(meshes, drive_rad), False))
        layers = zip(levellers, measured, heat, allowed_for, strict=True)
        wanted_rad = nominal_rad + np.concatenate(
            [
                leveller.added_rad(own_rad + heat_rad - chip.allows_for_heat * old_heat_rad)
                for leveller, own_rad, heat_rad, old_heat_rad in layers
            ]
        )
        # A whole turn changes the heat at a jump, so the turns settle first, and then the rest.
        if done < _ROUNDS // 2:
            turns_rad = whole_turns_rad(wanted_rad, cap_rad)
        else:
            turns_rad = TWO_PI * np.round((drive_rad - wanted_rad) / TWO_PI)
        drive_rad = np.clip(wanted_rad + turns_rad, 0, _MOST_RAD)
    return design.with_circuits(_driven_at(meshes, drive_rad))


def _driven_at(meshes: Sequence[Circuit], drive_rad: np.ndarray) -> list[Circuit]:
    """With every heater driven, one mesh after another."""
    driven, ends = [], np.cumsum([mesh.has_heater.sum() for mesh in meshes])
    for mesh, own_rad in zip(meshes, np.split(drive_rad, ends[:-1]), strict=True):
        phase_rad = mesh.phase_rad.copy()
        phase_rad[mesh.has_heater] = own_rad
        heater = mesh.has_heater * np.uint8(Heater.DRIVEN)
        driven.append(replace(mesh, heater=heater, phase_rad=phase_rad))
    return driven


def _left_rad(chip: MeasuredChip, laid: Fabrication) -> float:
    """What the chip's limit leaves for the sum of its meshes' drives."""
    encoders_mw = _mw_per_rad(laid) * _sum_rad([each.feed for each in laid.layers if each.feed])
    return left_for_meshes_mw(chip.most_power_mw, encoders_mw) / _mw_per_rad(laid)


def _mw_per_rad(laid: Fabrication) -> float:
    return laid.models.heater.power_per_pi_mw / np.pi


def _sum_rad(circuits: Sequence[Circuit]) -> float:
    return sum(float(circuit.drive_rad().sum()) for circuit in circuits)
