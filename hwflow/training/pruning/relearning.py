"""Give an imported perceptron phases that can be pruned."""

import logging
from dataclasses import replace

import numpy as np

from hwflow.config.mesh import Mesh
from hwflow.config.training import Train
from hwflow.training.loop.fit import Recipe
from hwflow.training.pruning.candidate import Candidate, Pruner

_MOST_LOSS = 0.03
"""Of the validation score. Cutting the exact phases soon costs more than this."""


def relearnt(pruner: Pruner, exact: Candidate) -> Candidate:
    """The same layers and electronics, trained again from phases near zero, if they learn it.

    A decomposition spreads its phases round the whole circle, so each cut is a large change that
    fine-tuning cannot mend. Training from near zero finds the same function with most phases small.
    """
    setup = pruner.setup
    rng, most_rad = np.random.default_rng(setup.seed), Mesh().initial_phase_rad
    cold = exact.design.with_circuits(
        replace(circuit, phase_rad=rng.uniform(0, most_rad, len(circuit)))
        for circuit in exact.design.circuits
    )
    recipe = Recipe(setup.epochs(Train()), pruner.settings.learning_rate, pruner.settings.l1)
    again = pruner.tune(cold, "relearnt", recipe)
    if again.merit >= exact.merit - _MOST_LOSS:
        return again
    logging.getLogger(__name__).warning(
        f"prune: from small phases the meshes reach only {again.merit:.3f} on validation, against "
        f"the model's {exact.merit:.3f}, so its own phases are cut. Another prune.learning_rate "
        "may do better."
    )
    return exact
