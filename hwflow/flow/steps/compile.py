"""Fold a pruned design into a compact circuit, and fine-tune it with the losses of its PDK."""

import logging
import time
from dataclasses import replace

import numpy as np

from hwflow.chip.built import build
from hwflow.config.training import Compile
from hwflow.design.circuit import Circuit, Heater
from hwflow.design.elements import Kind
from hwflow.design.network import Design
from hwflow.design.passes import compile_design
from hwflow.errors import InputError
from hwflow.flow.declarations import CompileContext
from hwflow.flow.fabrication import fabrication_of, with_pdk_losses
from hwflow.flow.results import Accuracies, Compiled
from hwflow.flow.tables import write_table
from hwflow.training.chips.disturbance import made_chip, phase_noise
from hwflow.training.chips.trim import with_trim_heaters
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.pruning.census import census

log = logging.getLogger(__name__)
_ATTEMPTS_AT_BUDGET = 4


def run(context: CompileContext) -> Compiled:
    settings, design = context.settings or Compile(), context.design
    if not design.layers:
        raise InputError("compile fits meshes to a PDK, and this design has only masks.")
    is_gated = any((circuit.heater == Heater.UNPOWERED).any() for circuit in design.circuits)
    if settings.fold and is_gated:
        log.info("compile: keeping the Clements grid, as pruned heaters stay on the chip")
    # Folding could not shrink a matrix's whole grid, which can be set to any other matrix.
    is_whole = design.keeps_output_phases and all(map(_has_every_split, design.circuits))
    folds, started = settings.fold and not (is_gated or is_whole), time.monotonic()
    # Growth has laid its circuits out already, and kept to its budget with just that layout.
    is_grown = bool(context.pruned.result and context.pruned.result.method == "growth")
    if folds and not is_grown:
        design = compile_design(design)
    passes_time_s = time.monotonic() - started
    if settings.trim_heaters and not folds:
        log.warning("compile.trim_heaters has no effect on a design that is not folded.")
    elif settings.trim_heaters:
        design = with_trim_heaters(design, settings.trim_heaters, context.setup)
    design = with_pdk_losses(context, design)
    accuracies = untuned_accuracy = None
    # An imported matrix is exact until it is pruned.
    if context.has_data or context.pruned:
        setup = context.setup
        untuned_accuracy = setup.accuracy(setup.network(design), context.dataset.test)
        design = _fine_tune(context, design, settings)
        accuracies = Accuracies(**setup.accuracies(design))
    context.save(design)
    return Compiled(
        accuracies=accuracies,
        untuned_test_accuracy=untuned_accuracy,
        folded=folds,
        passes_time_s=passes_time_s,
        heaters=sum(int(circuit.has_heater.sum()) for circuit in design.fed_circuits),
        mzis=design.count(Kind.MZI),
        crossings=design.count(Kind.CROSSING),
        delays=design.count(Kind.DELAY),
        wires=[circuit.wires for circuit in design.circuits],
        columns=[circuit.columns for circuit in design.circuits],
    )


def _has_every_split(circuit: Circuit) -> bool:
    return bool(circuit.driven[circuit.kind == Kind.MZI].all())


def _fine_tune(context: CompileContext, design: Design, settings: Compile) -> Design:
    """Tune the design, so that its chip keeps to any power budget.

    Training sees only the meshes' own phases. The encoders, and the drive that cancels the heat,
    come on top, and they change as it goes. So where the chip ends over its budget, it is tuned
    again.
    """
    budget_mw = context.budget_mw if context.pruned else None
    if budget_mw is None:
        return _tuned(context, design, settings, None)
    per_pi_mw, margin_mw = context.pdk.heater.power_per_pi_mw, 0.0
    chip_mw = build(design, context.pdk, context.core_only).static_power_mw
    for _ in range(_ATTEMPTS_AT_BUDGET):
        spare_rad = (budget_mw - margin_mw - chip_mw) * np.pi / per_pi_mw
        cap_rad = max(census(design).heater_sum_rad + spare_rad, 0)
        design = _tuned(context, design, settings, cap_rad)
        chip_mw = build(design, context.pdk, context.core_only).static_power_mw
        if chip_mw <= budget_mw:
            break
        margin_mw += chip_mw - budget_mw
    return design


def _tuned(
    context: CompileContext, design: Design, settings: Compile, cap_rad: float | None
) -> Design:
    setup = context.setup
    model = setup.network(design)
    disturb = phase_noise(model, settings.phase_sigma_pi)
    if settings.pdk_errors:
        # The export will cancel the heat, so only the other errors are drawn, on these circuits.
        built = build(replace(design, is_built=True), context.pdk, context.core_only)
        fabrication = replace(fabrication_of(built), heat=None)
        disturb = made_chip(model, fabrication, settings.pdk_errors, (), settings.phase_sigma_pi)
    epochs = setup.epochs(settings)
    recipe = Recipe(epochs, settings.learning_rate, settings.l1, power_cap_rad=cap_rad)
    write_table(
        context.folder / "history.csv", fit(model, setup, recipe, "compile", disturb).history
    )
    return setup.with_typical_values(model.design())
