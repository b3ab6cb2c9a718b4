"""Score what the design must beat: electronics with no optics, and with untrained optics."""

import math
from typing import Any

from hwflow.config.controls import Controls
from hwflow.config.training import Stretch
from hwflow.design.weights import electronic_weights
from hwflow.flow.declarations import ControlsContext
from hwflow.flow.results import Controlled
from hwflow.training.controls import fitting
from hwflow.training.controls.sampling import sampling_error
from hwflow.training.start import initial_design


def run(context: ControlsContext) -> Controlled:
    dataset, design, setup = context.dataset, context.design, context.setup
    epochs, found = _epochs(context), {}
    if design.has_readout:
        found["linear"] = fitting.linear(setup, epochs)
    if fitting.has_electronic_front(design):
        found["no_optics"] = fitting.no_optics(design, setup, epochs)
    if context.trained:
        start = initial_design(context.model, context.process, dataset, context.seed)
        found["untrained_optics"] = fitting.untrained_optics(start, setup, epochs)
    figures: dict[str, Any] = {}
    for name, scored in found.items():
        figures[f"{name}_validation_accuracy"] = scored.validation
        figures[f"{name}_test_accuracy"] = scored.test
        figures[f"{name}_weights"] = scored.weights
    merit = _test_merit(context)
    return Controlled(
        scored_by=setup.objective.merit_name,
        design_accuracy=merit,
        sampling_error=sampling_error(merit, setup.objective, dataset.test),
        test_samples=len(dataset.test),
        electronic_weights=electronic_weights(design),
        **figures,
    )


def _epochs(context: ControlsContext) -> int:
    """For each learning rate. Together they come to no fewer than the design's own."""
    if (stated := (context.settings or Controls()).epochs) is not None:
        return stated
    designs_own = trained.epochs if (trained := context.trained.result) else 0
    share = math.ceil(designs_own / len(fitting.LEARNING_RATES))
    return max(share, context.setup.epochs(Stretch()))


def _test_merit(context: ControlsContext) -> float:
    """As the design's own step scored it."""
    made = context.designs[-1].result
    if made is None or made.accuracies is None:
        return context.setup.merit(context.setup.network(context.design), context.dataset.test)
    balanced = made.accuracies.test_balanced_accuracy
    return made.accuracies.test_accuracy if balanced is None else balanced
