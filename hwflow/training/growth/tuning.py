"""Fit a model of braids, and measure the curvature of its loss.

The curvature is the empirical Fisher matrix: the mean outer product of the samples' gradients. Most
samples of a trained classifier have next to no gradient. So each round draws a few thousand, with
chances that follow their gradients and with weights that undo that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from scipy.linalg import cho_factor, cho_solve
from torch import Tensor

from hwflow.training.growth import sweep
from hwflow.training.growth.braid import Sites
from hwflow.training.growth.model import Model, detect

Losses = Callable[[Tensor, Tensor], Tensor]
"""From (samples, outputs) and the samples' numbers, the loss of each."""

_SAMPLES_AT_ONCE = 4096
# This share of a draw is spread evenly, as a step can turn any sample into a hard one.
_EVEN_SHARE = 0.25
DAMPING = 0.03
"""Each parameter's curvature is raised by this many times the loss. Some only repeat others, and
the curvature says little of a step of a radian."""
ROUNDING = 1e-4
"""The share of a curvature that single precision may lose, with room to spare."""
_STIFFENING, _ATTEMPTS = 6, 6


@dataclass(frozen=True, eq=False)
class Batch:
    """Samples, with weights that make a sum over them estimate the mean over all."""

    fields: np.ndarray
    numbers: Tensor
    weights: Tensor
    losses: Losses
    noise: sweep.Noise

    @classmethod
    def whole(cls, encoded: Tensor, losses: Losses, sigma_rad: float) -> "Batch":
        """From complex (samples, inputs)."""
        fields, count = torch.view_as_real(encoded.cpu()).permute(2, 1, 0), len(encoded)
        weights = torch.full((count,), 1 / count)
        noise = sweep.Noise.drawn(sigma_rad, count, np.random.default_rng(0))
        return cls(fields.contiguous().numpy(), torch.arange(count), weights, losses, noise)

    @torch.no_grad()
    def outputs(self, model: Model) -> Tensor:
        starts = range(0, len(self.numbers), _SAMPLES_AT_ONCE)
        parts = (self.fields[:, :, start : start + _SAMPLES_AT_ONCE].copy() for start in starts)
        return torch.cat([detect(model, part, self.noise)[-1].values for part in parts], 1).T

    def loss(self, model: Model) -> float:
        return float(self.losses(self.outputs(model), self.numbers) @ self.weights)

    def drawn(self, model: Model, count: int, rng: np.random.Generator) -> "Batch":
        """About `count` of the samples, those with large gradients most surely."""
        noise = sweep.Noise.drawn(self.noise.sigma_rad, len(self.numbers), rng)
        if count >= len(self.numbers):
            return replace(self, noise=noise)
        outputs = self.outputs(model).requires_grad_()
        (gradient,) = torch.autograd.grad(self.losses(outputs, self.numbers).sum(), outputs)
        size = gradient.norm(dim=1).numpy().astype(float) + 1e-12
        chance = np.minimum(_EVEN_SHARE / len(size) + (1 - _EVEN_SHARE) * size / size.sum(), 1)
        chance = np.minimum(count * chance, 1)
        chosen = np.flatnonzero(rng.random(len(size)) < chance)
        weights = self.weights[chosen] / torch.from_numpy(chance[chosen]).float()
        return Batch(self.fields.take(chosen, 2), self.numbers[chosen], weights, self.losses, noise)


class Slopes:
    """Each sample's gradients, scaled by the root of its weight, as rows of samples."""

    def __init__(
        self, model: Model, batch: Batch, candidates: Sequence[Sites] = (), every_line: bool = False
    ) -> None:
        self.root_weights = batch.weights.sqrt().numpy()
        self.by_candidate: list[np.ndarray] = []
        """For each layer, (2, candidates, samples): by a new coupling's two parts."""
        self.by_phase: list[np.ndarray] = []
        """For each layer, (MZIs, samples): by a phase that is added to one input and taken from
        the other."""
        self.mzi_noise, self.candidate_noise = np.zeros((2, 0))
        """The loss that the errors of each MZI add, and that those of each candidate would."""
        self.inputs: list[tuple[np.ndarray, np.ndarray]] = []
        """For each layer, its input fields and the gradient by them."""
        detections = detect(model, batch.fields.copy(), batch.noise, every_line or bool(candidates))
        losses, by_values = _loss_and_pull(batch, detections[-1].values, batch.weights.sqrt())
        self.damping = DAMPING * float(losses @ batch.weights) + 1e-9
        rows: list[np.ndarray] = []
        for layer in reversed(range(len(detections))):
            braid, detection = model.braids[layer], detections[layer]
            pull, *electronics = detection.pulled(by_values)
            offered = candidates[layer] if candidates else braid.mzis.subset(np.zeros(0, int))
            sites = Sites(*np.concatenate([braid.mzis, offered], axis=1))
            couplings = np.append(braid.couplings, np.zeros(len(offered.column)))
            order = np.argsort(sites.column, kind="stable")
            swept = sweep.backward(
                detection.fields,
                pull,
                sites.subset(order),
                couplings[order],
                batch.noise,
                layer,
                by_sample=True,
            )
            own, new = np.split(order.argsort(), [len(braid.couplings)])
            is_read = np.isin(detection.read, model.read[layer])
            rows[:0] = swept[0, own], swept[1, own], *(each[is_read] for each in electronics)
            self.by_candidate.insert(0, swept[:2].take(new, 1))
            harm = batch.noise.harm(swept)
            self.mzi_noise = np.append(harm[own], self.mzi_noise)
            self.candidate_noise = np.append(harm[new], self.candidate_noise)
            self.by_phase.insert(0, swept[2, own])
            self.inputs.insert(0, (detection.fields, pull))
            by_values = torch.from_numpy(pull[0, detections[layer - 1].read])
        self.by_parameter = np.concatenate(rows)

    @cached_property
    def _curvature(self) -> np.ndarray:
        return self.by_parameter @ self.by_parameter.T

    def factor(self, stiffness: float = 1.0) -> tuple[np.ndarray, bool]:
        """Cholesky's lower triangle of the curvature, with `stiffness` times the usual damping."""
        curvature = self._curvature.astype(float)
        curvature[np.diag_indices_from(curvature)] *= 1 + ROUNDING
        curvature[np.diag_indices_from(curvature)] += stiffness * self.damping
        return cho_factor(curvature, lower=True, overwrite_a=True, check_finite=False)


def loss_and_gradient(model: Model, batch: Batch) -> tuple[float, np.ndarray]:
    detections, parts = detect(model, batch.fields.copy(), batch.noise), []
    losses, by_values = _loss_and_pull(batch, detections[-1].values, batch.weights)
    for layer in reversed(range(len(detections))):
        braid, detection = model.braids[layer], detections[layer]
        pull, by_gain, by_offset = detection.pulled(by_values)
        sums = sweep.backward(
            detection.fields, pull, braid.mzis, braid.couplings, batch.noise, layer, by_sample=False
        )
        parts.append(np.concatenate([sums[0], sums[1], by_gain.sum(1), by_offset.sum(1)]))
        by_values = torch.from_numpy(pull[0, model.fed[layer]])
    return float(losses @ batch.weights), np.concatenate(parts[::-1])


def tuned(model: Model, batch: Batch, steps: int) -> Model:
    """Take steps of L-BFGS, which starts from the curvature. No step raises the batch's loss.

    Where one would, the damping rises, as in Levenberg and Marquardt's method.
    """
    slopes, stiffness = Slopes(model, batch), 1.0
    factor, (loss, gradient) = slopes.factor(), loss_and_gradient(model, batch)
    history: list[tuple[np.ndarray, np.ndarray]] = []
    for _ in range(steps):
        step = -_newton_step(gradient, history, partial(cho_solve, factor, check_finite=False))
        for _ in range(_ATTEMPTS):
            moved = model.moved(step)
            new_loss, new_gradient = loss_and_gradient(moved, batch)
            if new_loss < loss:
                break
            if not history:
                stiffness *= _STIFFENING
                factor = slopes.factor(stiffness)
            step = step / 3 if history else -cho_solve(factor, gradient)
        else:
            break
        if step @ (new_gradient - gradient) > 0:
            history.append((step, new_gradient - gradient))
        model, loss, gradient = moved, new_loss, new_gradient
    return model


def _newton_step(
    gradient: np.ndarray,
    history: list[tuple[np.ndarray, np.ndarray]],
    solve: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """The two loops of L-BFGS (Nocedal and Wright, algorithm 7.4), round the curvature."""
    shares = []
    for step, change in reversed(history):
        shares.append(step @ gradient / (step @ change))
        gradient = gradient - shares[-1] * change
    result = solve(gradient)
    if history:
        step, change = history[-1]
        result *= step @ change / (change @ solve(change))
    for (step, change), share in zip(history, reversed(shares), strict=True):
        result += (share - change @ result / (step @ change)) * step
    return result


def _loss_and_pull(batch: Batch, values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's loss, and the gradient of their weighted sum by the (outputs, samples)."""
    outputs = values.detach().requires_grad_()
    losses = batch.losses(outputs.T, batch.numbers)
    return losses.detach(), torch.autograd.grad(losses, outputs, weights)[0]
