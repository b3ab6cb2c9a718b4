"""Monte Carlo trials: CHAMP's phase errors, the PDK's errors, whole chips, and the masks'."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from hwflow.chip.built import build
from hwflow.config.training import YIELD_MARGIN, Robustness
from hwflow.data import Split
from hwflow.design.circuit import Circuit
from hwflow.design.network import Design
from hwflow.flow.declarations import RobustnessContext
from hwflow.flow.fabrication import fabrication_of, with_pdk_losses
from hwflow.flow.offsets import write_offsets
from hwflow.flow.results import MaskTrials, SimulatedChip, Spread, Trials
from hwflow.flow.tables import write_table
from hwflow.training.chips.calibration import chip_accuracy
from hwflow.training.chips.disturbance import made_chip
from hwflow.training.chips.fabrication import SOURCES, Fabrication
from hwflow.training.chips.monte_carlo import spread_evenly, summary, trials
from hwflow.training.chips.phase_trials import phase_trials
from hwflow.training.plates.light import sweep_light
from hwflow.training.plates.misalignment import sweep_mask_errors
from hwflow.training.setup import TrainingSetup

# So short that the phase of any guide is uniform on the circle.
_NO_COHERENCE_MM = 1e-9


def run(context: RobustnessContext) -> Trials:
    settings, design, setup = context.settings or Robustness(), context.design, context.setup
    split = spread_evenly(setup.dataset.test, settings.samples)
    design = with_pdk_losses(context, design) if design.layers else design
    model = setup.network(design)
    if (floor := settings.accuracy_floor) is None:
        floor = max(setup.merit(model, split) - YIELD_MARGIN, 0)
    result = Trials(
        scored_by=setup.objective.merit_name,
        nominal_accuracy=setup.merit(model, setup.dataset.test),
        accuracy_floor=floor,
        samples=len(split),
    )
    if design.layers:
        built = build(design, context.pdk, context.core_only)
        fabrication = fabrication_of(built)
        chips = _chips(context, built.design, fabrication, settings)
        result = replace(
            result,
            trials=settings.trials,
            uncalibrated_accuracy=_mean([chip.uncalibrated_accuracy for chip in chips]),
            chips=chips,
            mean_accuracy_by_sigma_pi=_phase_curves(context, split, settings, floor),
            pdk_errors=_pdk_errors(setup, built.design, fabrication, split, settings, floor),
        )
    if design.free_space:
        masks = sweep_mask_errors(design, setup, split, settings.masks)
        instruments = context.camera, context.source
        light = sweep_light(design, setup, split, settings.masks, instruments, context.process)
        result = replace(
            result,
            mask_trials=settings.masks.trials,
            mask_errors=_tabled(masks, floor, context.folder / "masks.csv"),
            light_errors=_tabled(light, floor, context.folder / "light.csv") or None,
        )
    return result


def _tabled(
    sweep: Iterable[tuple[str, float, np.ndarray]], floor: float, path: Path
) -> list[MaskTrials]:
    rows = [
        MaskTrials.from_metrics({"error": kind, "bound": bound} | summary(accuracies, floor))
        for kind, bound, accuracies in sweep
    ]
    write_table(path, [row.metrics() for row in rows])
    return rows


def _mean(accuracies: list[float]) -> float | None:
    return float(np.mean(accuracies)) if accuracies else None


def _variants(context: RobustnessContext) -> dict[str, Design]:
    designs = {"unpruned": context.designs[0].design()}
    if context.pruned:
        pruned = context.pruned.design()
        designs["gated"] = pruned.with_circuits(map(Circuit.with_every_heater, pruned.circuits))
        designs["removed"] = pruned.with_circuits(
            c.without_unpowered_heaters() for c in pruned.circuits
        )
    return designs | ({"compiled": context.compiled.design()} if context.compiled else {})


@torch.no_grad()
def _meshes_alone(design: Design, setup: TrainingSetup, split: Split) -> tuple[Design, Split]:
    """The meshes, and what reaches them. No trial of a chip changes the masks' light."""
    if not design.free_space:
        return design, split
    whole = setup.network(design).eval()
    assert whole.free_space
    batches = setup.encoded(whole, split).split(whole.samples_at_once)
    fields = torch.cat([whole.free_space(batch) for batch in batches]).numpy(force=True)
    meshes = replace(design, free_space=None, input_shape=fields.shape[1:])
    return meshes, Split(fields, split.labels)


def _phase_curves(
    context: RobustnessContext, split: Split, settings: Robustness, floor: float
) -> dict[str, dict[str, float]]:
    """CHAMP's experiment: every heater on the chip errs, powered or not, and all else is exact."""
    rows, sigmas_pi = [], sorted({0.0, *settings.sigmas_pi})
    means: dict[str, dict[str, float]] = {}
    for name, design in _variants(context).items():
        meshes, lit = _meshes_alone(design, context.setup, split)
        found = phase_trials(meshes, sigmas_pi, context.setup, lit, settings.trials, name)
        means[name] = {}
        for sigma_pi, accuracies in zip(sigmas_pi, found, strict=True):
            rows.append({"design": name, "sigma_pi": sigma_pi} | summary(accuracies, floor))
            means[name][f"{sigma_pi:g}"] = float(accuracies.mean())
    write_table(context.folder / "curves.csv", rows)
    return means


def _pdk_errors(
    setup: TrainingSetup,
    design: Design,
    fabrication: Fabrication,
    split: Split,
    settings: Robustness,
    floor: float,
) -> dict[str, Spread]:
    """Uncalibrated accuracy with the PDK's losses and each of its errors, then all of them."""
    meshes, split = _meshes_alone(design, setup, split)
    model, figures = setup.network(meshes), {}
    for name, sources in ({source: (source,) for source in SOURCES} | {"all": SOURCES}).items():
        disturb = made_chip(model, fabrication, sources)
        accuracies = trials(model, disturb, setup, split, settings.trials, f"PDK errors: {name}")
        figures[name] = Spread.from_metrics(summary(accuracies, floor))
    return figures


def _chips(
    context: RobustnessContext, design: Design, fabrication: Fabrication, settings: Robustness
) -> list[SimulatedChip]:
    """Chips with every error, under the exported drives."""
    if settings.passive_phases == "random":
        incoherent = fabrication.variation.model_copy(
            update={"coherence_length_mm": _NO_COHERENCE_MM}
        )
        fabrication = replace(fabrication, variation=incoherent)

    def simulate(setup: TrainingSetup, chip: int) -> SimulatedChip:
        rng = np.random.default_rng([setup.seed, chip, 1])
        made = fabrication.drawn(SOURCES, rng)
        if chip == 0:
            write_offsets(context.folder / "example-offsets.csv", fabrication.circuits, made)
        accuracy = chip_accuracy(design, made, fabrication, setup, ("drive", "receiver"), 1)
        return SimulatedChip(chip=chip, uncalibrated_accuracy=accuracy)

    return context.setup.share(simulate, range(settings.chips))
