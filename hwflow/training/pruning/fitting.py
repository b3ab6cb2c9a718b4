"""Prune a network until its chip fits a package, and the budget's limits on its layout."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from hwflow.config.training import LAYOUT_LIMITS, Budget
from hwflow.design.encoder import heaters_for
from hwflow.design.network import Design
from hwflow.training.pruning.budget import to_budget
from hwflow.training.pruning.candidate import Candidate, Pruner
from hwflow.training.pruning.census import census

log = logging.getLogger(__name__)
# A chip within its pads can still be too large. Each attempt keeps from half to nine tenths of its
# heaters: the fewer, the further it is over.
_LEAST_KEPT, _MOST_KEPT, _STEEPNESS = 0.5, 0.9, 0.7
_ATTEMPTS = 10
# A package does not say by how much it is passed.
_PACKAGE_SHARE = 1.15


@dataclass(frozen=True)
class Excess:
    """How a chip stands to the limits that only its layout can show."""

    budgeted: Mapping[str, float] = field(default_factory=dict)
    """The share that it takes of each of those in `prune.budget`."""
    problems: tuple[str, ...] = ()
    """Each limit of the package that it passes."""

    @property
    def shares(self) -> dict[str, float]:
        return {**self.budgeted, "package": _PACKAGE_SHARE if self.problems else 1.0}

    @property
    def told(self) -> list[str]:
        """A sentence for each limit that is passed."""
        over = {name: share for name, share in self.budgeted.items() if share > 1}
        told = [
            f"The chip takes {share:.1%} of prune.budget.{name}." for name, share in over.items()
        ]
        return [*told, *self.problems]

    def largest_but(self, ignored: str) -> float:
        return max(share for name, share in self.shares.items() if name != ignored)


@dataclass(frozen=True)
class Slot:
    """What there is room for."""

    name: str
    excess: Callable[[Design], Excess]
    """Lays the design's chip out, and measures it."""
    heaters: float = math.inf
    input_fibres: float = math.inf


def to_slot(pruner: Pruner, start: Candidate, slot: Slot, power_per_pi_mw: float) -> Candidate:
    """`start` if it fits, and otherwise the first of ever smaller budgets that does.

    Where none does, the result is the largest network within the package's pads.
    """
    within_pads = start
    if _heaters(start.design) > slot.heaters:
        log.info("prune: %s has pads for %d heaters", slot.name, slot.heaters)
        budget = _budget(pruner, start.design, slot, int(slot.heaters))
        within_pads = to_budget(pruner, start, budget, power_per_pi_mw)
    current, attempts = within_pads, 0
    while (excess := slot.excess(current.design)).told:
        heaters, largest = _heaters(current.design), max(excess.budgeted.values(), default=1)
        fewer = int(np.clip(max(largest, 1) ** -_STEEPNESS, _LEAST_KEPT, _MOST_KEPT) * heaters)
        if attempts == _ATTEMPTS or fewer <= _encoder_heaters(current.design):
            told = " ".join(excess.told)
            log.warning("Pruning found no network that fits %s. %s", slot.name, told)
            return within_pads
        log.info("prune: %d heaters do not fit %s, so trying %d", heaters, slot.name, fewer)
        budget = _budget(pruner, current.design, slot, fewer)
        current, attempts = to_budget(pruner, current, budget, power_per_pi_mw), attempts + 1
    return current


def _budget(pruner: Pruner, design: Design, slot: Slot, heaters: int) -> Budget:
    """The stated budget, which fine-tuning must go on keeping, with the package's limits added."""
    stated, others = pruner.settings.budget, {"accuracy", *LAYOUT_LIMITS}
    limits = stated.model_dump(exclude_none=True, exclude=others) if stated else {}
    if design.layers[0].encoder is None and slot.input_fibres < math.inf:
        limits["inputs"] = min(census(design).inputs, slot.input_fibres)
    return Budget.model_validate(limits | {"heaters": heaters})


def _heaters(design: Design) -> int:
    return census(design).heaters + _encoder_heaters(design)


def _encoder_heaters(design: Design) -> int:
    return sum(
        heaters_for(layer.encoder.kind, int((layer.circuit.inputs >= 0).sum()))
        for layer in design.layers
        if layer.encoder
    )
