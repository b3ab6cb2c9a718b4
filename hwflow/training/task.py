"""What every stretch of training in a step shares: the data, the teacher and the seed."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from hwflow.config.training import Augment, Train
from hwflow.data import Dataset, Split
from hwflow.design.network import Design
from hwflow.errors import InputError
from hwflow.nn.features import encode
from hwflow.nn.network import Network
from hwflow.training.objective import augmented
from hwflow.training.ranks import Ranks

Item = TypeVar("Item")
Result = TypeVar("Result")

# How many mask pixels, over all samples and layers, are held in memory at once.
_PIXELS_AT_ONCE = 40_000_000
_SAMPLES_AT_ONCE = 2048
_NO_AUGMENTATION = Augment()


@dataclass(eq=False)
class Task:
    dataset: Dataset
    settings: Train = field(default_factory=Train)
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    teacher_logits: Tensor | None = None
    """One row for each training sample."""
    checkpoints: Path | None = None
    """Where training keeps what it needs to resume."""
    fits: Iterator[int] = field(default_factory=itertools.count)
    """Numbers the stretches of training, so that a resumed step finds each one's checkpoint."""
    ranks: Ranks = field(default_factory=Ranks)
    _encoded: dict[tuple[object, Split], Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.settings.augment != _NO_AUGMENTATION and self.dataset.train.samples.ndim != 3:
            raise InputError("train.augment shifts and mirrors images, and this data is a table.")

    def network(self, design: Design) -> Network:
        return Network(design).to(self.device)

    def encoded(self, model: nn.Module | None, split: Split) -> Tensor:
        """The samples of `split` as `classify` takes them, computed once. With no model, raw."""
        features = model.source.features if isinstance(model, Network) else None
        if (features, split) not in self._encoded:
            samples = torch.from_numpy(split.samples)
            if features:
                chunks = samples.split(_SAMPLES_AT_ONCE)
                samples = torch.cat([encode(chunk, features) for chunk in chunks])
            self._encoded[features, split] = samples.to(self.device)
        return self._encoded[features, split]

    def training_batch(self, model: nn.Module, indices: Tensor) -> Tensor:
        """These training samples, augmented and encoded."""
        if self.settings.augment == _NO_AUGMENTATION:
            return self.encoded(model, self.dataset.train)[indices]
        images = augmented(self.encoded(None, self.dataset.train)[indices], self.settings.augment)
        return model.encode(images) if isinstance(model, Network) else images

    @torch.no_grad()
    def accuracy(self, model: nn.Module, split: Split) -> float:
        model.eval()
        chunks = self.ranks.mine(self.encoded(model, split)).split(samples_at_once(model))
        guesses = [classify(model, chunk).argmax(1).cpu() for chunk in chunks if len(chunk)]
        labels = self.ranks.mine(torch.from_numpy(split.labels))
        right = (torch.cat([labels[:0], *guesses]) == labels).sum()
        return int(self.ranks.sum(right)) / len(split)

    def share(self, work: Callable[["Task", Item], Result], items: Sequence[Item]) -> list[Result]:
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

    def accuracies(self, design: Design) -> dict[str, float]:
        """The two figures that every step reports for its design."""
        model = self.network(design)
        return {
            "validation_accuracy": self.accuracy(model, self.dataset.validation),
            "test_accuracy": self.accuracy(model, self.dataset.test),
        }


def classify(model: nn.Module, encoded: Tensor) -> Tensor:
    return model.classify(encoded) if isinstance(model, Network) else model(encoded)


def samples_at_once(model: nn.Module) -> int:
    """The largest part of a batch that is sent through `model` in one go."""
    if not (isinstance(model, Network) and model.free_space):
        return _SAMPLES_AT_ONCE
    optics = model.free_space.optics
    pixels = math.prod(optics.shape) * optics.oversample**2 * (optics.layers + 8)
    return max(1, min(_SAMPLES_AT_ONCE, _PIXELS_AT_ONCE // pixels))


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
