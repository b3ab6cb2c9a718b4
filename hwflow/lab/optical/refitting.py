"""Train the readout again for one bench.

A few thousand frames are too few to train a layer of many weights. So the twin supplies the
readings of many more training images, and the real frames supply what the twin gets wrong.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from hwflow.data import Split
from hwflow.design.free_space import FreeSpace
from hwflow.lab.optical.pictures import readings_of
from hwflow.lab.optical.plan import Plan
from hwflow.lab.optical.twin import Twin
from hwflow.nn.transducers import Readout
from hwflow.training.objective import Objective

MOST_IMAGES, MOST_READINGS = 30_000, 200_000_000
"""That the twin supplies, to bound time and memory."""
UPDATES, MODELLED_BATCH, MEASURED_BATCH = 1200, 224, 32
LEARNING_RATES = (0.003, 0.03)
CHECKED_IMAGES = 2000


@dataclass(frozen=True, eq=False)
class Measured:
    """The amplitudes of the readings of the plan's images, beside those that the twin expects."""

    seen: Tensor
    expected: Tensor

    @property
    def gains(self) -> Tensor:
        """For each reading, which takes up uneven light and pixels."""
        power = self.expected.square().mean(0)
        steady = 1e-3 * power.mean()
        overall = self.seen.sum() / self.expected.sum()
        return ((self.seen * self.expected).mean(0) + overall * steady) / (power + steady)

    @property
    def residuals(self) -> Tensor:
        """The camera's noise, and all that the twin lacks."""
        return self.seen - self.gains * self.expected

    @property
    def error(self) -> float:
        """The residuals over the part of the readings that changes with the image."""
        return float(self.residuals.norm() / (self.seen - self.seen.mean(0)).norm())


def modelled_amplitudes(twin: Twin, images: Tensor, expected_images: int) -> Tensor:
    """The square roots of the readings that the twin expects of `images`."""
    readout, parts = Readout(twin.masks.stack), images.split(twin.masks.images_at_once)
    pictures = (twin.pictures(part, expected_images) for part in parts)
    return torch.cat([readings_of(each, readout).sqrt() for each in pictures])


def refit_readout(
    stack: FreeSpace, twin: Twin, plan: Plan, measured: Measured, objective: Objective
) -> FreeSpace:
    """The stack with the readout that does best on validation images, which may be its own."""
    dataset, trained = plan.dataset, len(plan.training)
    residuals, generator = measured.residuals[:trained], torch.Generator().manual_seed(0)
    count = min(len(dataset.train), MOST_IMAGES, MOST_READINGS // residuals.shape[1])
    numbers = torch.randperm(len(dataset.train), generator=generator)[:count]
    checked = Split(
        *(each[:CHECKED_IMAGES] for each in (dataset.validation.samples, dataset.validation.labels))
    )
    images = torch.from_numpy(
        np.concatenate([dataset.train.samples[numbers.numpy()], checked.samples])
    )
    modelled = modelled_amplitudes(twin, images, len(images)).mul_(measured.gains)

    def with_residuals(amplitudes: Tensor) -> Tensor:
        drawn = torch.randint(trained, (len(amplitudes),), generator=generator)
        return (amplitudes + residuals[drawn]).clamp(min=0)

    def train(learning_rate: float) -> FreeSpace:
        readout = Readout(_with_own_gains(stack))
        optimizer = torch.optim.Adam(readout.parameters(), learning_rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, UPDATES)
        for _ in range(UPDATES):
            made_up = torch.randint(count, (MODELLED_BATCH,), generator=generator)
            real = torch.randint(trained, (MEASURED_BATCH,), generator=generator)
            amplitudes = torch.cat([with_residuals(modelled[made_up]), measured.seen[real]])
            samples = torch.cat([numbers[made_up], torch.from_numpy(plan.training)[real]])
            optimizer.zero_grad()
            (objective.loss(readout.weigh(amplitudes.square()), samples) / len(samples)).backward()
            optimizer.step()
            schedule.step()
        weight, bias = readout.arrays()
        return replace(stack, weight=weight, bias=bias)

    probes = [(measured.seen[trained:], plan.held_out), (with_residuals(modelled[count:]), checked)]

    @torch.no_grad()
    def merit(candidate: FreeSpace) -> float:
        weigh = Readout(candidate).weigh
        figures = [objective.figures(weigh(seen.square()), split) for seen, split in probes]
        return sum(each[objective.merit_name] for each in figures)

    return max([stack, *map(train, LEARNING_RATES)], key=merit)


def _with_own_gains(stack: FreeSpace) -> FreeSpace:
    """Class detectors share one gain in a design. On a bench, each class may have its own."""
    if stack.detectors is None:
        return stack
    return replace(stack, weight=np.broadcast_to(stack.weight, stack.outputs).copy())
