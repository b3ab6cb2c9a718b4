"""Turn a made chip's measured phase errors into a new drive table."""

import shutil
from pathlib import Path
from typing import Any

import torch

from hwflow.chip import write_drive_files
from hwflow.errors import InputError
from hwflow.flow.context import Context
from hwflow.flow.fabrication import fabrication_of, with_pdk_losses
from hwflow.flow.offsets import read_offsets
from hwflow.training.calibration import calibrate, made_chip


def run(context: Context, offsets: Path) -> dict[str, Any]:
    if not context.design.layers:
        raise InputError("calibrate retrains heaters, and this design has only masks.")
    design, pdk = with_pdk_losses(context, context.design), context.pdk
    measured, task = read_offsets(offsets, design.circuits), context.task
    noise = fabrication_of(design, context).noise_shares
    calibrated = calibrate(design, measured, task, context.flow.calibrate, noise)
    write_drive_files(calibrated, pdk, context.folder, context.flow.export.core_only)
    shutil.copy(offsets, context.folder / "offsets.csv")
    torch.manual_seed(task.seed)
    models = {
        "nominal": task.network(design),
        "uncalibrated": made_chip(design, measured, task, noise),
        "calibrated": made_chip(calibrated, measured, task, noise),
    }
    power_mw = calibrated.static_power_mw(pdk.heater.power_per_pi_mw)
    return {
        f"{name}_accuracy": task.accuracy(model, task.dataset.test)
        for name, model in models.items()
    } | {"static_power_mw": power_mw}
