"""Gradual pruning to a budget, ranked across all layers by what a cut would cost in loss."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hwflow.config.training import Budget
from hwflow.design.network import Design
from hwflow.errors import DesignCheckError
from hwflow.nn.phases import Phases, Role
from hwflow.training.loop import Recipe
from hwflow.training.pruning.candidate import Candidate, Pruner, prunable
from hwflow.training.pruning.ports import drop_inputs
from hwflow.training.pruning.regrowth import regrow

_ROLES: dict[str, tuple[Role, ...]] = {
    "shifters": ("shifter",),
    "heaters": ("shifter", "attenuator"),
    "pixels": ("pixel",),
    "phases": ("shifter", "attenuator", "pixel"),
    "heater_sum_rad": ("shifter", "attenuator"),
}
# Towards an accuracy floor, the share of phases that is cut halves with each miss.
_FIRST_CUT = 0.4
_MISSES = 4
# Earlier on the way to a budget, cuts cost too little for regrowth to repay its time.
_REGROW_FROM = 0.7


def to_budget(
    pruner: Pruner, unpruned: Candidate, budget: Budget, power_per_pi_mw: float
) -> Candidate:
    current = _tune(pruner, unpruned.design, "warm-up", {})
    if budget.accuracy is not None:
        return _to_floor(pruner, current, budget.accuracy)
    goals = budget.model_dump(exclude_none=True)
    if budget.power_mw:
        goals["heater_sum_rad"] = goals.pop("power_mw") * math.pi / power_per_pi_mw
    start, rounds = current.census, pruner.settings.rounds
    for done in np.arange(1, rounds + 1) / rounds:
        # Cuts shrink towards the end, where each phase matters most.
        share = 1 - (1 - done) ** 2
        limits = {
            name: goal if done == 1 else _between(getattr(start, name), goal, share)
            for name, goal in goals.items()
        }
        if pruner.settings.regrowth and share > _REGROW_FROM and current.design.layers:
            count = math.ceil(pruner.settings.regrowth * current.census.heaters)
            current = _tune(pruner, regrow(current.design, pruner.task, count), "regrowth", limits)
        current = _tune(pruner, _cut(pruner, current, limits), "gradual", limits)
    return pruner.finish(current, goals.get("heater_sum_rad"))


def _to_floor(pruner: Pruner, current: Candidate, floor: float) -> Candidate:
    best_seen = max(pruner.tried, key=lambda candidate: candidate.validation_accuracy)
    if best_seen.validation_accuracy < floor:
        raise DesignCheckError(
            f"The unpruned network reaches {best_seen.validation_accuracy:.4f} on validation, "
            f"below prune.budget.accuracy ({floor}). Lower the floor, or train for longer."
        )
    best, misses = best_seen, 0
    while misses < _MISSES and (phases := current.census.phases):
        limits = {"phases": min(phases - 1, phases * (1 - _FIRST_CUT / 2**misses))}
        step = _tune(pruner, _cut(pruner, current, limits), "gradual", limits)
        if step.validation_accuracy < floor:
            step = pruner.finish(step)
        if step.validation_accuracy < floor:
            misses += 1
        else:
            best = current = step
    return best


def _between(start: float, goal: float, share: float) -> float:
    """Geometric interpolation, which never rises above `start`."""
    return max(goal, start * (max(goal, 0.5) / max(start, 1)) ** share)


def _tune(pruner: Pruner, design: Design, stage: str, limits: dict[str, float]) -> Candidate:
    settings, cap_rad = pruner.settings, limits.get("heater_sum_rad")
    recipe = Recipe(max(settings.epochs, 1), settings.learning_rate, settings.l1, keep_best=False)
    return pruner.tune(design, stage, replace(recipe, power_cap_rad=cap_rad))


def _cut(pruner: Pruner, current: Candidate, limits: dict[str, float]) -> Design:
    model = pruner.task.network(current.design)
    sensitivity = dict(zip(prunable(model), current.sensitivity, strict=True))
    has_count = "shifters" in limits or "heaters" in limits
    for name, roles in _ROLES.items():
        groups = {group: rms for group, rms in sensitivity.items() if group.role in roles}
        if name in limits and groups and name != "heater_sum_rad":
            _keep_best(groups, lambda group: group.mask.float(), limits[name])
        elif name in limits and groups and not has_count:
            # Beside a count, the power cap alone does this work, by lowering phases.
            _keep_best(groups, Phases.magnitude, limits[name])
    for group in sensitivity:
        if group.is_heated:
            group.prune(group.magnitude() == 0)
    design = model.design()
    return drop_inputs(design, pruner.task, int(limits["inputs"])) if "inputs" in limits else design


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
