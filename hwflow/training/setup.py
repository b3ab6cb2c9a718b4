"""What every stretch of training in a step shares: the data, the teacher and the seed."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from hwflow.config.training import Augment, Stretch, Train
from hwflow.data import Dataset, Split
from hwflow.design.network import Design
from hwflow.errors import InputError
from hwflow.nn.network import Network
from hwflow.nn.trainable import AS_DESIGNED, HardwareErrors, Trainable
from hwflow.training.loop.augmentation import augmented
from hwflow.training.loop.ranks import Ranks
from hwflow.training.objective import Lesson, Objective, objective_of

Item = TypeVar("Item")
Result = TypeVar("Result")

_TYPICAL_SAMPLES = 256
_FEWEST_UPDATES_AN_EPOCH = 20
_NO_AUGMENTATION = Augment()


@dataclass(eq=False)
class TrainingSetup:
    dataset: Dataset
    settings: Train = field(default_factory=Train)
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    lesson: Lesson | None = None
    checkpoints: Path | None = None
    """Where training keeps what it needs to resume."""
    fits: Iterator[int] = field(default_factory=itertools.count)
    """Numbers the stretches of training, so that a resumed step finds each one's checkpoint."""
    ranks: Ranks = field(default_factory=Ranks)
    _encoded: dict[tuple[object, Split], Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.settings.augment != _NO_AUGMENTATION and self.dataset.train.samples.ndim != 3:
            raise InputError("train.augment shifts and mirrors images, and this data is a table.")
        self.objective.check_training(self.settings)

    @cached_property
    def objective(self) -> Objective:
        return objective_of(self.dataset, self.device, self.lesson)

    @property
    def batches(self) -> int:
        """The updates in one epoch."""
        return self._passes * self._batches_a_pass

    def epoch_batches(self, rng: np.random.Generator) -> list[Tensor]:
        """The numbers of the training samples in each update of one epoch."""
        orders = np.array([rng.permutation(len(self.dataset.train)) for _ in range(self._passes)])
        on_device = torch.from_numpy(orders).to(self.device)
        return [batch for order in on_device for batch in order.tensor_split(self._batches_a_pass)]

    @property
    def _batches_a_pass(self) -> int:
        return math.ceil(len(self.dataset.train) / self.settings.batch_size)

    @property
    def _passes(self) -> int:
        """An epoch goes through a few pairs many times, or validation would take most of it."""
        is_repeated = self.dataset.is_specification
        return math.ceil(_FEWEST_UPDATES_AN_EPOCH / self._batches_a_pass) if is_repeated else 1

    def epochs(self, stretch: Stretch) -> int:
        return stretch.epochs_of(self.batches)

    def with_electronics_at(self, learning_rate: float) -> "TrainingSetup":
        """The same setup, with this learning rate for the electronic weights."""
        rate = {"electronics_learning_rate": learning_rate}
        return replace(self, settings=self.settings.model_copy(update=rate))

    def network(self, design: Design) -> Network:
        return Network(design).to(self.device)

    def with_typical_values(self, design: Design) -> Design:
        """The design, with what its encoders need to know of the training data."""
        if not any(layer.encoder for layer in design.layers):
            return design
        model, samples = self.network(design), self.dataset.train.samples
        chosen = np.linspace(0, len(samples) - 1, min(_TYPICAL_SAMPLES, len(samples))).astype(int)
        encoded = model.encode(torch.from_numpy(samples[chosen])).to(self.device)
        layers = []
        for layer, values in zip(design.layers, model.eval().layer_inputs(encoded), strict=True):
            parts = torch.view_as_real(values.to(torch.complex64)).numpy(force=True)
            encoder = layer.encoder and replace(layer.encoder, typical_values=parts)
            layers.append(replace(layer, encoder=encoder))
        return replace(design, layers=tuple(layers))

    def encoded(self, model: Trainable | None, split: Split) -> Tensor:
        """The samples of `split` as `model.respond` takes them, computed once. With none, raw."""
        key = (model and model.encoding, split)
        if key not in self._encoded:
            samples = torch.from_numpy(split.samples)
            if model and model.encoding:
                chunks = samples.split(model.samples_at_once)
                samples = torch.cat([model.encode(chunk) for chunk in chunks])
            self._encoded[key] = samples.to(self.device)
        return self._encoded[key]

    def training_batch(self, model: Trainable, indices: Tensor) -> Tensor:
        """These training samples, augmented and encoded."""
        if self.settings.augment == _NO_AUGMENTATION:
            return self.encoded(model, self.dataset.train)[indices]
        images = self.encoded(None, self.dataset.train)[indices]
        return model.encode(augmented(images, self.settings.augment))

    @torch.no_grad()
    def outputs(
        self, model: Trainable, split: Split, errors: HardwareErrors = AS_DESIGNED
    ) -> Tensor:
        """What the model gives for `split`, on the CPU. Each rank sends its share through."""
        model.eval()
        chunks = self.ranks.mine(self.encoded(model, split)).split(model.samples_at_once)
        mine = [model.respond(chunk, errors).cpu() for chunk in chunks if len(chunk)]
        return torch.cat([chunk for share in self.ranks.gather(mine) for chunk in share])

    def figures(
        self, model: Trainable, split: Split, errors: HardwareErrors = AS_DESIGNED
    ) -> dict[str, float]:
        """The objective's figures on `split`."""
        return self.objective.figures(self.outputs(model, split, errors), split)

    def merit(self, model: Trainable, split: Split, errors: HardwareErrors = AS_DESIGNED) -> float:
        """The one figure that choices are made on."""
        return self.figures(model, split, errors)[self.objective.merit_name]

    def accuracy(self, model: Trainable, split: Split) -> float:
        """A classifier's accuracy, or another target's score."""
        return self.figures(model, split)[self.objective.score_name]

    def share(
        self, work: Callable[["TrainingSetup", Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Deal independent pieces of work, of at most one fit each, among the ranks."""
        numbered = [(item, next(self.fits)) for item in items]
        rank, count = self.ranks.rank, self.ranks.count
        done = self.ranks.gather(
            [
                work(replace(self, ranks=Ranks(), fits=itertools.count(number)), item)
                for item, number in numbered[rank::count]
            ]
        )
        return [done[index % count][index // count] for index in range(len(items))]

    def accuracies(self, design: Design) -> dict[str, Any]:
        """The figures that every step reports for its design, as `test_accuracy` and the like."""
        model, data, objective = self.network(design), self.dataset, self.objective
        validation = self.figures(model, data.validation)
        test = validation if data.test is data.validation else self.figures(model, data.test)
        chosen_on = {"validation_accuracy": validation[objective.score_name]}
        if objective.merit_name != objective.score_name:
            chosen_on[f"validation_{objective.merit_name}"] = validation[objective.merit_name]
        return chosen_on | objective.reported(test, "test")


def choose_device(name: str, processes: int = 1) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device is {name}, but torch finds no such GPU. Use --set device=auto.")
    if device.index is not None:
        if processes > 1:
            raise InputError(
                f"Under torchrun each rank takes its own GPU, so device cannot be {name}."
            )
        # Triton launches on the current device, wherever its tensors are.
        torch.cuda.set_device(device)
    return device
