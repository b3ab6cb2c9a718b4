"""How much of the input light a mask stack brings to its detectors."""

import torch

from hwflow.design.network import Design
from hwflow.training.task import Task, samples_at_once

SAMPLES = 200


@torch.no_grad()
def detector_efficiency(design: Design, task: Task) -> dict[str, float]:
    """The metric of a design with masks, as a mean over evenly spread test samples."""
    model, samples = task.network(design).eval(), task.dataset.test.samples
    if model.free_space is None:
        return {}
    images = torch.tensor(samples[:: -(-len(samples) // SAMPLES)], device=task.device)
    shares = [model.free_space.efficiency(part) for part in images.split(samples_at_once(model))]
    return {"detector_efficiency": torch.cat(shares).mean().item()}
