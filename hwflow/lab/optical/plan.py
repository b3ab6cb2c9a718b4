"""Which images a bench is shown, and in what order."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hwflow.data import Dataset, Split

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Plan:
    """Frame 0 is dark. Training images follow, then validation images. No test image is shown."""

    dataset: Dataset
    training: np.ndarray
    validation: np.ndarray
    """The numbers of the samples in their splits."""

    @classmethod
    def of(cls, dataset: Dataset, frames: int) -> "Plan":
        """At most `frames`, the dark one included. The same data always gives the same plan."""
        rng = np.random.default_rng(0)
        held_out = min(round(HELD_OUT_SHARE * frames), len(dataset.validation))
        validation = rng.permutation(len(dataset.validation))[:held_out]
        return cls(
            dataset, rng.permutation(len(dataset.train))[: frames - 1 - held_out], validation
        )

    def __len__(self) -> int:
        return 1 + len(self.training) + len(self.validation)

    @property
    def images(self) -> Tensor:
        """Those of the frames after the dark one."""
        shown = self.dataset.train.samples[self.training], self.held_out.samples
        return torch.from_numpy(np.concatenate(shown))

    @property
    def held_out(self) -> Split:
        split = self.dataset.validation
        return Split(split.samples[self.validation], split.labels[self.validation])
