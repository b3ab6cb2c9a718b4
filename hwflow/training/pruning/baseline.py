"""CHAMP's baseline: prune the weight matrices, then map them onto meshes by SVD."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.config.training import Prune
from hwflow.design.decomposition import realize
from hwflow.design.network import Design
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.pruning.census import census
from hwflow.training.setup import TrainingSetup

ZERO_RAD = 1e-6


class _SparseMatrix(nn.Module):
    """Stands in for a layer's meshes, with all but its largest weights held at zero."""

    mask: Tensor

    def __init__(self, matrix: Tensor, sparsity: float) -> None:
        super().__init__()
        ranks = matrix.abs().flatten().argsort().argsort().view(matrix.shape)
        self.parts = nn.Parameter(torch.view_as_real(matrix.contiguous()).clone())
        self.register_buffer("mask", ranks >= round(sparsity * matrix.numel()))

    def matrix(self) -> Tensor:
        return torch.view_as_complex(self.parts) * self.mask

    def forward(self, field: Tensor, errors: None = None) -> Tensor:
        return field.to(torch.complex64) @ self.matrix().T


def prune_weights(
    design: Design, setup: TrainingSetup, settings: Prune, sparsity: float
) -> dict[str, float]:
    """The accuracy, and the share of phases that come out zero, at one weight sparsity."""
    model = setup.network(design)
    matrices = [
        _SparseMatrix(stage.mesh.matrix(setup.device).detach(), sparsity) for stage in model.stages
    ]
    for stage, matrix in zip(model.stages, matrices, strict=True):
        stage.add_module("mesh", matrix)
    fit(model, setup, Recipe(setup.epochs(settings), settings.learning_rate), "weight pruning")
    layers = []
    for stage, matrix in zip(model.stages, matrices, strict=True):
        layer = realize(matrix.matrix().numpy(force=True).astype(complex))
        layers.append(replace(stage.with_electronics(layer.circuit, layer.gain), topology="svd"))
    free_space = model.free_space.design() if model.free_space else None
    mapped = replace(design, free_space=free_space, layers=tuple(layers))
    needed = mapped.with_circuits(
        replace(c, heater=c.heater * (np.abs(np.exp(1j * c.phase_rad) - 1) > ZERO_RAD))
        for c in mapped.circuits
    )
    counts = census(needed)
    return setup.accuracies(mapped) | {
        "weight_sparsity": sparsity,
        "sparsity": counts.sparsity,
        "phase_shifters_active": counts.shifters,
        "mean_phase_rad": counts.heater_sum_rad / counts.shifters_total,
    }
