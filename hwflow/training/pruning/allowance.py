"""Share a budget between the encoders and the meshes."""

import math

from hwflow.config.training import Budget
from hwflow.design.encoder import heaters_for
from hwflow.design.network import Design
from hwflow.errors import InputError
from hwflow.training.pruning.census import census

# Where a budget does not say how many inputs to keep, the encoders take at most these shares of it.
_SHARE_OF_HEATERS = 0.45
_SHARE_OF_POWER = 0.6
# An input's heater is at π on average, and a split's at π/2.
MEAN_PI_AN_INPUT = {"tree": 1.5, "phase": 1.0}


def left_for_meshes(budget: Budget, design: Design, power_per_pi_mw: float) -> Budget:
    """The budget with a limit on the inputs, less what their encoders take."""
    encoder = design.layers[0].encoder if design.layers else None
    if encoder is None or (budget.heaters is None and budget.power_mw is None):
        return budget
    layers, input_mw = len(design.layers), MEAN_PI_AN_INPUT[encoder.kind] * power_per_pi_mw

    def heaters_of(inputs: int) -> int:
        # However the inputs are shared among the layers, the count is the same.
        return heaters_for(encoder.kind, inputs - layers + 1) + layers - 1

    def is_within(inputs: int, heater_share: float, power_share: float) -> bool:
        most_heaters = math.inf if budget.heaters is None else heater_share * budget.heaters
        most_mw = power_share * (budget.power_mw or math.inf)
        return heaters_of(inputs) <= most_heaters and inputs * input_mw < most_mw

    inputs = census(design).inputs
    inputs = min(inputs, budget.inputs or inputs)
    while (
        not budget.inputs
        and inputs > layers
        and not is_within(inputs, _SHARE_OF_HEATERS, _SHARE_OF_POWER)
    ):
        inputs -= 1
    if not is_within(inputs, 1, 1):
        raise InputError(
            f"The encoders of {inputs} inputs take {heaters_of(inputs)} heaters and about "
            f"{inputs * input_mw:,.0f} mW, which leaves nothing of prune.budget for the meshes. "
            "Raise the budget, lower prune.budget.inputs, or change model.mesh.encoder."
        )
    left = {
        "inputs": inputs,
        "heaters": budget.heaters and budget.heaters - heaters_of(inputs),
        "power_mw": budget.power_mw and budget.power_mw - inputs * input_mw,
    }
    return budget.model_copy(update=left)
