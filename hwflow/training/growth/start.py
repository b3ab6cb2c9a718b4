"""The samples that growth works on, and the model with no MZIs that it starts from."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from hwflow.data import Split
from hwflow.design.network import Design
from hwflow.errors import InputError
from hwflow.training.growth.braid import Braid
from hwflow.training.growth.detectors import with_spare_detectors_levelled
from hwflow.training.growth.model import Model
from hwflow.training.growth.tuning import Batch
from hwflow.training.objective import objective_of
from hwflow.training.setup import TrainingSetup

MOST_LINES = 260
"""Every pair of lines is weighed in every round, which takes too long beyond this."""


def require_growable(design: Design) -> None:
    """Raise InputError for a design that growth has no model of."""
    for is_so, told in (
        (not design.layers, "needs a model with meshes"),
        (design.keeps_output_phases, "needs outputs that are read as power"),
        (
            any(layer.detectors is None for layer in design.layers),
            "needs model.mesh.trained_detectors",
        ),
        (
            any(layer.encoder and layer.encoder.kind != "tree" for layer in design.layers),
            "needs model.mesh.encoder to be tree or none",
        ),
        (
            any(activation.reference is not None for activation in design.activations),
            "cannot pass a reference from layer to layer, as this imported network does",
        ),
    ):
        if is_so:
            raise InputError(f"prune.growth {told}. Set it to null to prune instead.")
    inputs, outputs = len(design.circuits[0].inputs), len(design.circuits[-1].outputs)
    if not outputs <= inputs <= MOST_LINES:
        raise InputError(
            f"prune.growth needs from {outputs} inputs, one for each output, to {MOST_LINES}, and "
            f"this network has {inputs}. Change model.mesh.fft_side, or set prune.growth to null."
        )


def batch_of(split: Split, design: Design, setup: TrainingSetup, sigma_pi: float) -> Batch:
    """What the samples bring to the first mesh. Any masks ahead of it stay as they are."""
    network = setup.network(design).eval()
    parts = setup.encoded(network, split).split(network.samples_at_once)
    fields = torch.cat([network.layer_inputs(part)[0].cpu() for part in parts])
    lesson = setup.lesson if split is setup.dataset.train else None
    lesson = lesson and replace(lesson, logits=lesson.logits.cpu())
    objective = objective_of(replace(setup.dataset, train=split), "cpu", lesson)
    return Batch.whole(fields.to(torch.complex64), objective.losses, sigma_pi * np.pi)


def seedling(design: Design, columns: int, batch: Batch) -> Model:
    """Each output reads one input through all the layers: one whose size speaks for it."""
    lines, outputs = batch.fields.shape[1], len(design.circuits[-1].outputs)
    blank = torch.zeros(len(batch.numbers), outputs, requires_grad=True)
    (by_output,) = torch.autograd.grad(batch.losses(blank, batch.numbers).sum(), blank)
    size = np.hypot(*batch.fields)
    size = (size - size.mean(1, keepdims=True)) / (size.std(1, keepdims=True) + 1e-3 * size.mean())
    _, chosen = linear_sum_assignment((size @ by_output.numpy()).T)
    straight = Braid.straight(columns, lines)
    first = replace(straight, line_of=np.append(chosen, np.setdiff1d(np.arange(lines), chosen)))
    model = Model((first, *[straight] * (len(design.layers) - 1)), design.activations, outputs)
    return with_spare_detectors_levelled(model, batch, all_are_spare=True)
