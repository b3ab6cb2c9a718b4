"""A pruned design, and the fine-tuning that follows every cut."""

import logging
from dataclasses import dataclass, field, replace

from torch import Tensor

from hwflow.config.training import Prune
from hwflow.design.network import Design
from hwflow.nn.network import Network
from hwflow.nn.phases import Phases, phase_groups
from hwflow.training.chips.disturbance import phase_noise
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.pruning.census import Census, census
from hwflow.training.setup import TrainingSetup

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Candidate:
    stage: str
    design: Design
    merit: float
    """The objective's figure on validation data."""
    alpha: float | None = None
    sensitivity: list[Tensor] = field(default_factory=list)
    """The root mean squared gradient of each of the design's prunable groups."""

    @property
    def census(self) -> Census:
        return census(self.design)


@dataclass(frozen=True)
class Pruner:
    """Fine-tunes cut networks, and remembers each for the curve."""

    setup: TrainingSetup
    settings: Prune
    tried: list[Candidate] = field(default_factory=list)

    def note(self, design: Design, stage: str) -> Candidate:
        """Put a design on the curve as it is."""
        merit = self.setup.merit(self.setup.network(design), self.setup.dataset.validation)
        self.tried.append(Candidate(stage, design, merit))
        return self.tried[-1]

    def start(self, design: Design) -> Candidate:
        return self.note(design, "unpruned")

    def tune(
        self,
        design: Design,
        stage: str,
        recipe: Recipe,
        alpha: float | None = None,
        sigma_pi: float = 0.0,
    ) -> Candidate:
        # A new network holds only the heaters that are left, so each round is faster than the last.
        model = self.setup.network(design)
        outcome = fit(model, self.setup, recipe, f"prune, {stage}", phase_noise(model, sigma_pi))
        sensitivity = [
            outcome.sensitivity.get(group.value, group.value * 0) for group in prunable(model)
        ]
        sensitivity = [rms.detach().cpu() for rms in sensitivity]
        result = Candidate(stage, model.design(), outcome.merit, alpha, sensitivity)
        self.tried.append(result)
        log.info(
            "prune: %s%s keeps %s phases at %.2f%% on validation",
            stage,
            "" if alpha is None else f" at α = {alpha:.3g}",
            f"{result.census.phases:,}",
            100 * result.merit,
        )
        return result

    def finish(self, candidate: Candidate, recipe: Recipe) -> Candidate:
        """The last fine-tuning: `recipe` for longer, and with no L1 penalty."""
        settings = self.settings
        if not settings.final_epochs:
            return candidate
        recipe = replace(recipe, epochs=settings.final_epochs, l1=0.0, keep_best=True)
        return self.tune(candidate.design, "final", recipe, None, settings.phase_sigma_pi)


def prunable(model: Network) -> list[Phases]:
    return [group for group in phase_groups(model) if group.role != "delay"]
