"""Where retraining starts: a made chip's heaters, set so that its light meets as it was drawn to.

Where every loop of guides has a heater, that restores the drawn function outright, and training
need not search for it. Where most have none, turning the φ heaters would only cost power.
"""

import numpy as np
import torch

from hwflow.design.circuit import TWO_PI
from hwflow.lab.calibration import Calibration
from hwflow.lab.exported import ExportedChip
from hwflow.lab.network import TwinNetwork
from hwflow.lab.twin import Twin
from hwflow.training.chips.levelling import Leveller

_ROUNDS = 5
"""Each one's new drives bring other heat, which the next one cancels."""


@torch.no_grad()
def first_model(
    chip: ExportedChip, twin: Twin, drawn: TwinNetwork, rng: np.random.Generator | None
) -> TwinNetwork:
    """The exported drives, corrected for the twin's phase errors. They may be below zero.

    With `rng`, only the MZIs and the encoders are corrected, and the inputs have random phases,
    from which training may find another solution.
    """
    model = TwinNetwork(chip, twin, Calibration.nominal(chip))
    model.level_gains()
    nominal_rad = drawn.drive_rad()
    for wanted, made, driven in zip(
        drawn.stages, model.stages, chip.electronics.encoders, strict=True
    ):
        assert driven
        made.aim(wanted.seen_rad(nominal_rad), driven.law.heat.shift_rad)

    is_alive = ~twin.is_dead
    levellers = [
        Leveller(layer.sweep.program, is_alive[layer.heaters], keeps_output_phases=False)
        for layer in chip.layers
    ]
    phi_heaters = np.sum(is_alive & ~chip.is_split & ~chip.in_encoder)
    closes_loops = not rng and sum(each.open_loops for each in levellers) <= phi_heaters
    is_moved = torch.from_numpy(chip.is_split | closes_loops)
    for _ in range(_ROUNDS):
        added_rad = _added_rad(model, drawn, levellers) * is_moved
        model.mesh.value.add_(added_rad[~chip.in_encoder])

    if rng:
        added_rad = torch.from_numpy(rng.uniform(0, TWO_PI, len(added_rad)) * ~chip.is_split)
    for stage in model.stages:
        stage.encoder.trim_rad.value[:] = added_rad[stage.heaters]
    return model


def _added_rad(model: TwinNetwork, drawn: TwinNetwork, levellers: list[Leveller]) -> torch.Tensor:
    """For each heater of the chip. An encoder's law cancels the errors of its own guides."""
    drive_rad, nominal_rad, added = model.drive_rad(), drawn.drive_rad(), []
    for leveller, made, wanted in zip(levellers, model.stages, drawn.stages, strict=True):
        error_rad = made.angles_rad(drive_rad) - wanted.angles_rad(nominal_rad)
        added.append(leveller.added_rad((error_rad * ~made.is_encoders_slot).numpy()))
    return torch.from_numpy(np.concatenate(added)).float()
