"""Hold the final design to the budget that it was pruned to."""

from typing import Protocol

from hwflow.config.training import Budget
from hwflow.design.network import Design
from hwflow.training.pruning.census import census
from hwflow.training.pruning.depth import chain_lengths

ROUNDING = 1e-5
"""Training keeps to a power limit in single precision."""


def usage(design: Design, power_per_pi_mw: float, counts_unpowered: bool) -> dict[str, float]:
    """What the design takes of each limit that a budget can set.

    An unpowered heater needs a pad and a DAC channel too, and `counts_unpowered` includes it.
    """
    counts = census(design)
    heaters = [each.has_heater if counts_unpowered else each.driven for each in design.fed_circuits]
    depths = [int(chain_lengths(circuit).max(initial=0)) for circuit in design.circuits]
    return {
        "shifters": counts.shifters,
        "attenuators": counts.attenuators,
        "heaters": sum(int(each.sum()) for each in heaters),
        "power_mw": design.static_power_mw(power_per_pi_mw),
        "inputs": counts.inputs,
        "depth": max(depths, default=0),
        "pixels": counts.pixels,
    }


class LaidOut(Protocol):
    """A chip's figures, as planned or as exported."""

    @property
    def crossings(self) -> int | None: ...
    @property
    def worst_path_loss_db(self) -> float: ...
    @property
    def die_area_mm2(self) -> float: ...


def layout_usage(chip: LaidOut) -> dict[str, float]:
    """What a chip takes of the limits that only its layout can show."""
    return {
        "crossings": chip.crossings or 0,
        "path_loss_db": chip.worst_path_loss_db,
        "die_area_mm2": chip.die_area_mm2,
    }


def breaches(budget: Budget, figures: dict[str, float], whose: str) -> list[str]:
    """A sentence for each of `figures` that is outside `budget`. Accuracy alone is a floor."""
    told = []
    for key, figure in figures.items():
        if (limit := getattr(budget, key)) is None:
            continue
        if key == "accuracy" and figure < limit:
            told.append(
                f"{whose} scores {figure:.4f} on validation, under prune.budget.accuracy ({limit})."
            )
        elif key != "accuracy" and figure > limit * (1 + ROUNDING):
            told.append(f"{whose} takes {figure:,g}, over prune.budget.{key} ({limit:,g}).")
    return told
