"""Fine-tune a design until its plates, as they would be made, score what its model did.

Training takes a quick model of the plates: thin, and with a point for a pixel. Where the reliefs
then fall short of it, training goes on in the quickest model that decides as they do.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from hwflow.data import Split
from hwflow.design.free_space import FreeSpace
from hwflow.design.network import Design
from hwflow.design.slices import slices_needed
from hwflow.training.chips.monte_carlo import spread_evenly
from hwflow.training.setup import TrainingSetup

log = logging.getLogger(__name__)
History = list[dict[str, float]]
Tune = Callable[[Design, int], tuple[Design, History]]

TOLERANCE = 0.01
"""A loss of accuracy that is not worth more training."""
ROUND_UPDATES: tuple[int, ...] = (100, 300, 600)
"""A small gap closes in the first round, and so costs little."""
LAST_ROUND_ON_LEVELS = 1500
"""A search among a few levels goes on gaining for longer than one among all phases."""
PROBE_SAMPLES = 1000
AGREEMENT_SAMPLES = 250


@dataclass(frozen=True)
class ReliefFit:
    """Rounds of fine-tuning, judged on validation and training samples alone."""

    setup: TrainingSetup
    tune: Tune
    """Trains for a number of epochs, in the model that the design names."""
    levels_rad: np.ndarray | None = None
    """What the phases are rounded to, though they stay continuous between rounds."""

    def close_gap(self, design: Design, goal: Design) -> tuple[Design, History]:
        """Tune `design` while it scores less than `goal`. A round that gains nothing is undone."""
        dataset, history = self.setup.dataset, History()
        # A small validation set alone would miss a loss of a point or two.
        probes = [spread_evenly(s, PROBE_SAMPLES) for s in (dataset.validation, dataset.train)]
        wanted = self._merits(goal, probes)
        reached = self._merits(self.made(design), probes)
        rounds = ROUND_UPDATES
        if self.levels_rad is not None:
            rounds += (LAST_ROUND_ON_LEVELS,)
        for updates in rounds:
            if (shortfall := (wanted - reached).max()) <= TOLERANCE:
                break
            start = self.with_faithful_model(design)
            log.info(
                "masks: the real plates would lose %.1f points, so training goes on",
                100 * shortfall,
            )
            tuned, rows = self.tune(start, math.ceil(updates / self.setup.batches))
            history += rows
            scores = self._merits(self.made(tuned), probes)
            gain = scores.mean() - reached.mean()
            has_gained = gain > 0
            design, reached = (tuned, scores) if has_gained else (start, reached)
            if not has_gained and self._could_be_chance(wanted, reached, probes):
                break
            is_gentle = self.levels_rad is not None and updates == rounds[0]
            if gain < self.setup.objective.worthwhile_gain and not is_gentle:
                break
        return design, history

    def with_faithful_model(self, design: Design) -> Design:
        """The design, set to train in the quickest model that decides as its reliefs do."""
        objective = self.setup.objective
        samples = spread_evenly(self.setup.dataset.train, AGREEMENT_SAMPLES)
        exact_outputs = self._outputs(self.made(design), samples)
        *quicker, exact = _models(_stack(design))
        for stack in quicker:
            by_model = replace(design, free_space=replace(stack, relief_oversample=None))
            modelled = self._outputs(self.made(by_model), samples)
            if objective.agreement(modelled, exact_outputs) >= objective.least_agreement:
                return replace(design, free_space=stack)
        return replace(design, free_space=exact)

    def made(self, design: Design) -> Design:
        """The design with its phases on their levels."""
        if self.levels_rad is None:
            return design
        return replace(design, free_space=_stack(design).rounded(self.levels_rad))

    def _merits(self, design: Design, splits: list[Split]) -> np.ndarray:
        model = self.setup.network(design)
        return np.array([self.setup.merit(model, split) for split in splits])

    def _outputs(self, design: Design, split: Split) -> torch.Tensor:
        return self.setup.outputs(self.setup.network(design), split)

    def _could_be_chance(
        self, wanted: np.ndarray, reached: np.ndarray, probes: list[Split]
    ) -> bool:
        """Whether the shortfall on every probe is within two standard errors of a difference."""
        counts, of = np.array(list(map(len, probes))), self.setup.objective.sampling_variance
        variance = of(wanted, counts) + of(reached, counts)
        return bool((wanted - reached <= 2 * np.sqrt(variance)).all())


def in_sequence(history: History) -> History:
    """The learning curves of several rounds as one."""
    return [row | {"epoch": epoch} for epoch, row in enumerate(history, 1)]


def _models(stack: FreeSpace) -> list[FreeSpace]:
    """The stack under its own model and each finer one, quickest first. The last is exact."""
    assert stack.relief_oversample
    models = [
        replace(
            stack,
            optics=stack.optics.model_copy(update={"oversample": oversample}),
            trains_in_slices=is_sliced,
        )
        for oversample in range(stack.optics.oversample, stack.relief_oversample + 1)
        for is_sliced in {stack.trains_in_slices, not stack.plate.thin}
    ]
    return sorted(models, key=_cost)


def _cost(stack: FreeSpace) -> int:
    """In proportion to the time of an update."""
    slices = slices_needed(stack) if stack.trains_in_slices else 1
    return stack.optics.oversample**2 * (1 + stack.optics.layers * slices)


def _stack(design: Design) -> FreeSpace:
    assert design.free_space
    return design.free_space
