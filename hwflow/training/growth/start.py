"""What can be grown, the samples that growth works on, and the model that it starts from."""

import logging
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from hwflow.data import Split
from hwflow.design.network import Design
from hwflow.training.growth.braid import Braid
from hwflow.training.growth.detectors import with_spare_detectors_levelled
from hwflow.training.growth.model import Model
from hwflow.training.growth.tuning import Batch
from hwflow.training.objective import objective_of
from hwflow.training.pruning.candidate import Candidate
from hwflow.training.setup import TrainingSetup

MOST_LINES = 260
"""Every pair of lines is weighed in every round, which takes too long beyond this."""
_WORTH_A_HINT = 0.05


def obstacle_to_growth(design: Design) -> str | None:
    """Why growth has no model of this design, as the end of a sentence, if it has none."""
    if not design.layers:
        return "needs a model with meshes"
    if design.keeps_output_phases:
        return "needs outputs that are read as power"
    if any(layer.detectors is None for layer in design.layers):
        return "needs model.mesh.trained_detectors"
    if any(layer.encoder and layer.encoder.kind != "tree" for layer in design.layers):
        return "needs model.mesh.encoder to be tree or none"
    if any(activation.reference is not None for activation in design.activations):
        return "cannot pass a reference from layer to layer, as this imported network does"
    widths = [len(circuit.inputs) for circuit in design.circuits]
    outputs = len(design.circuits[-1].outputs)
    if not outputs <= widths[0] <= MOST_LINES:
        return (
            f"needs from {outputs} inputs, one for each output, to {MOST_LINES}, and this network "
            f"has {widths[0]} (model.mesh.fft_side sets them for images)"
        )
    if min(widths) < outputs:
        return f"needs every layer of model.mesh.hidden to be as wide as the {outputs} outputs"
    return None


def suggest_growth(unpruned: Candidate, cut: Candidate) -> None:
    """Tell the user of growth where cutting has cost much, and growth could take its place."""
    if unpruned.merit - cut.merit > _WORTH_A_HINT and not obstacle_to_growth(cut.design):
        logging.getLogger(__name__).warning(
            f"prune: the cuts take the validation score from {unpruned.merit:.3f} to "
            f"{cut.merit:.3f}. Growth often does better on a small budget: "
            "try --set 'prune.growth={}'."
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
