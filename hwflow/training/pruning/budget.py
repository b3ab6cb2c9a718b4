"""Gradual pruning to a budget, ranked across all layers by what a cut would cost in loss."""

import math
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor

from hwflow.config.training import LAYOUT_LIMITS, Budget
from hwflow.design.network import Design
from hwflow.errors import DesignCheckError
from hwflow.nn import Interferometer
from hwflow.nn.phases import Phases
from hwflow.training.loop.fit import Recipe
from hwflow.training.pruning.allowance import left_for_meshes
from hwflow.training.pruning.candidate import Candidate, Pruner, prunable
from hwflow.training.pruning.depth import chain_lengths, shorten
from hwflow.training.pruning.ports import drop_inputs
from hwflow.training.pruning.regrowth import regrow

# Towards an accuracy floor, the share of phases that is cut halves with each miss.
_FIRST_CUT = 0.4
_MISSES = 4
# With no count to aim for, progress is measured against this fall in the number of phases.
_TYPICAL_SHRINKAGE = 300
# Earlier on the way to a budget, cuts cost too little for regrowth to repay its time.
_REGROW_FROM = 0.7


def to_budget(
    pruner: Pruner, unpruned: Candidate, budget: Budget, power_per_pi_mw: float
) -> Candidate:
    """The best design found within `budget`."""
    current = pruner.tune(unpruned.design, "warm-up", _recipe(pruner, 0, {}))
    if budget.accuracy is not None:
        return _to_floor(pruner, current, budget.accuracy)
    budget = left_for_meshes(budget, unpruned.design, power_per_pi_mw)
    goals = budget.model_dump(exclude_none=True, exclude=set(LAYOUT_LIMITS))
    if not goals:
        return current
    if budget.power_mw:
        goals["heater_sum_rad"] = goals.pop("power_mw") * math.pi / power_per_pi_mw
    rounds = pruner.settings.rounds
    start = asdict(current.census) | {"heaters": current.census.heaters}
    if budget.depth:
        start["depth"] = max(chain_lengths(c).max(initial=0) for c in current.design.circuits)
    for done in np.arange(1, rounds + 1) / rounds:
        # Cuts shrink towards the end, where each phase matters most.
        progress = 1 - (1 - done) ** 2
        limits = {
            name: goal if done == 1 else max(goal, _between(start[name], goal, progress))
            for name, goal in goals.items()
        }
        current = _round(pruner, current, progress, limits)
    return pruner.finish(current, _recipe(pruner, 1, goals))


def _to_floor(pruner: Pruner, current: Candidate, floor: float) -> Candidate:
    best = max(pruner.tried, key=lambda candidate: candidate.merit)
    misses, start = 0, current.census.phases
    while misses < _MISSES and (phases := current.census.phases):
        limit = min(phases - 1, phases * (1 - _FIRST_CUT / 2**misses))
        progress = min(1, math.log(start / phases) / math.log(_TYPICAL_SHRINKAGE))
        step = _round(pruner, current, progress, {"phases": limit})
        if step.merit < floor and progress > _REGROW_FROM:
            step = pruner.finish(step, _recipe(pruner, progress, {}))
        if step.merit >= floor:
            best = current = step
        elif best.merit < floor and step.merit >= best.merit:
            # A briefly trained network gains from its first rounds, so it may yet reach the floor.
            best = current = step
        else:
            misses += 1
    if best.merit < floor:
        raise DesignCheckError(
            f"The network reaches only {best.merit:.4f} on validation, below "
            f"prune.budget.accuracy ({floor}). Lower the floor, or train for longer."
        )
    return best


def _round(
    pruner: Pruner, current: Candidate, progress: float, limits: dict[str, float]
) -> Candidate:
    recipe, share = _recipe(pruner, progress, limits), pruner.settings.regrowth
    if share and progress > _REGROW_FROM and current.design.layers:
        grown = regrow(current.design, pruner.setup, math.ceil(share * current.census.heaters))
        current = pruner.tune(grown, "regrowth", recipe)
    return pruner.tune(_cut(pruner, current, limits), "gradual", recipe)


def _between(start: float, goal: float, progress: float) -> float:
    """Geometric interpolation, with room for a goal of zero."""
    return start * ((goal or 0.5) / (start or 1)) ** progress


def _recipe(pruner: Pruner, progress: float, limits: dict[str, float]) -> Recipe:
    settings = pruner.settings
    first, last = settings.learning_rate, settings.last_learning_rate or settings.learning_rate
    return Recipe(
        max(pruner.setup.epochs(settings), 1),
        _between(first, last, progress**2),
        settings.l1,
        power_cap_rad=limits.get("heater_sum_rad"),
        keep_best=False,
    )


def _cut(pruner: Pruner, current: Candidate, limits: dict[str, float]) -> Design:
    model = pruner.setup.network(current.design)
    sensitivity = dict(zip(prunable(model), current.sensitivity, strict=True))
    heaters = {group: rms for group, rms in sensitivity.items() if group.is_heated}
    pixels = {group: rms for group, rms in sensitivity.items() if not group.is_heated}
    sigma = {group: rms for group, rms in heaters.items() if group.role == "attenuator"}
    # With no limit of their own, Σ's heaters must rank among the shifters that stay.
    rivals = {g: rms for g, rms in heaters.items() if g not in sigma or "attenuators" not in limits}
    rules: dict[str, tuple[dict[Phases, Tensor], Callable[[Phases], Tensor]]] = {
        "attenuators": (sigma, lambda group: group.mask),
        "shifters": (rivals, lambda group: group.mask * (group.role == "shifter")),
        "heaters": (heaters, lambda group: group.mask),
        "pixels": (pixels, lambda group: group.mask),
        "phases": (sensitivity, lambda group: group.mask),
    }
    if "shifters" not in limits and "heaters" not in limits:
        # Beside a count, the power cap alone does this work, by lowering phases.
        rules["heater_sum_rad"] = (heaters, Phases.magnitude)
    for name, (groups, cost) in rules.items():
        if name in limits and groups:
            _keep_best(groups, cost, limits[name])
    for group in heaters:
        group.prune(group.magnitude() == 0)
    design = model.design()
    if "inputs" in limits:
        design = drop_inputs(design, pruner.setup, int(limits["inputs"]))
    if "depth" in limits:
        design = design.with_circuits(
            shorten(circuit, _scores(stage.mesh, sensitivity), int(limits["depth"]))
            for circuit, stage in zip(design.circuits, model.stages, strict=True)
        )
    return design


def _scores(mesh: Interferometer, sensitivity: dict[Phases, Tensor]) -> np.ndarray:
    """|phase|·sensitivity of each element."""
    return mesh.by_element(lambda group: group.magnitude().cpu() * sensitivity.get(group, 0))


def _keep_best(
    sensitivity: dict[Phases, Tensor], cost: Callable[[Phases], Tensor], limit: float
) -> None:
    """Keep the phases of highest |phase|·sensitivity whose costs sum to at most `limit`."""
    scores = torch.cat(
        [(group.magnitude().cpu() * rms).flatten() for group, rms in sensitivity.items()]
    )
    costs = torch.cat([cost(group).flatten().cpu() for group in sensitivity])
    order = scores.argsort(descending=True, stable=True)
    cut = torch.empty_like(scores, dtype=torch.bool)
    cut[order] = costs[order].double().cumsum(0) > limit
    sizes = [group.mask.numel() for group in sensitivity]
    for group, part in zip(sensitivity, cut.split(sizes), strict=True):
        group.prune(part.view_as(group.mask).to(group.mask))
