"""Samples and their targets, split for training, choosing and reporting."""

import math
from dataclasses import dataclass

import numpy as np

from hwflow.design.target import CLASSES, Target

PART_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
}
"""The split that each word in the name of a file, an array or a folder stands for."""
PACKED_TYPES = (np.uint8, np.int16)
"""Those in which a table of small whole numbers is kept, at an eighth or a quarter of the room."""


def unpacked(samples: np.ndarray) -> np.ndarray:
    """A split's samples, with a packed table as the doubles that it stands for."""
    return samples.astype(float) if samples.dtype in PACKED_TYPES else samples


@dataclass(frozen=True, eq=False)
class Split:
    """The samples of one part of a dataset, with what the network should give for each."""

    samples: np.ndarray
    """float32 grey images (n, rows, columns) from 0 to 1, a table (n, features), or complex64
    fields in either shape. A table is float64, unless it fits one of PACKED_TYPES."""
    labels: np.ndarray
    """The targets: int64 indices into the dataset's classes, float64 numbers (n, numbers), fields
    (n, ports), or images or fields (n, wavelengths, rows, columns)."""

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `load_dataset` returns: samples to train on, to choose by, and to report on."""

    train: Split
    validation: Split
    """Held out of the training data. Every choice is made on it."""
    test: Split
    """Only ever reported."""
    classes: tuple[str, ...]
    """The names of the classes or the numbers. Images and fields have none."""
    fingerprint: str
    """A hash of the samples and labels, the same wherever the files lie."""
    skipped: tuple[str, ...] = ()
    """The image files that could not be read, or lie in no class's folder."""
    columns: tuple[str, ...] = ()
    """The headings of a table's features."""
    repeated_test_samples: int = 0
    """How many test samples were left out of `test` for being training samples too."""
    black_level: float = 0.0
    """The stored pixel value that became 0."""
    target: Target = CLASSES

    @property
    def is_specification(self) -> bool:
        """Whether its few pairs say what the optics must do, so that none is held out."""
        return self.validation is self.train

    @property
    def outputs(self) -> int:
        """How many values a mesh or a readout must give."""
        return len(self.classes) or math.prod(self.target.shape)


@dataclass(frozen=True, eq=False)
class Source:
    """What a reader found: samples as they are stored, and labels as the user wrote them."""

    parts: dict[str, tuple[np.ndarray, np.ndarray]]
    """Samples and labels under `train`, and under `validation` and `test` where it has them."""
    skipped: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    white_level: float | None = None
    """Replaces `data.white_level`, where the reader knows it."""
    stands_for: type | None = None
    """The type of the samples' values, where the reader packed them into a narrower one."""
    target_names: tuple[str, ...] = ()
    """The headings of a table's numbers."""
