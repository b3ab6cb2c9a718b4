"""Some of a source's samples, chosen by number so that none is copied until the splits are made."""

from dataclasses import dataclass, replace

import numpy as np

from hwflow.data.dataset import PACKED_TYPES, Split
from hwflow.errors import InputError

_VALUES_AT_ONCE = 2**17


@dataclass(frozen=True, eq=False)
class Selection:
    pool: np.ndarray
    """The samples chosen from."""
    rows: np.ndarray
    labels: np.ndarray
    identities: np.ndarray
    """A hash of each chosen sample, so equal samples have equal ones."""
    targets: np.ndarray | None = None
    """One for each of the pool, where they are not the labels."""

    @classmethod
    def of(cls, samples: np.ndarray, labels: np.ndarray) -> "Selection":
        hashes = (
            hash(sample.tobytes())
            for block in row_blocks(samples)
            for sample in samples[block].astype(_precision(samples), copy=False)
        )
        rows = np.arange(len(samples), dtype=np.int32)
        return cls(samples, rows, labels, np.fromiter(hashes, np.int64, len(samples)))

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, chosen: np.ndarray) -> "Selection":
        labels, identities = self.labels[chosen], self.identities[chosen]
        return replace(self, rows=self.rows[chosen], labels=labels, identities=identities)

    def hold_out(self, share: float, rng: np.random.Generator) -> tuple["Selection", "Selection"]:
        """The kept and the held samples. Each class gives its share, and keeps one at least."""
        counts = np.bincount(self.labels)[self.labels]
        kept = np.maximum(counts - np.maximum(np.round(share * counts), 1), 1)
        held = self.ranks(rng) >= kept / counts
        if not held.any():
            raise InputError(
                "data.source has too few samples to train, validate and test on. "
                "Give at least three of each class."
            )
        return self.subset(~held), self.subset(held)

    def ranks(self, rng: np.random.Generator) -> np.ndarray:
        """A random place in [0, 1) for each sample, evenly spaced within its class."""
        ranks = np.empty(len(self))
        for label, count in zip(*np.unique(self.labels, return_counts=True), strict=True):
            ranks[self.labels == label] = rng.permutation(count) / count
        return ranks

    def split(self) -> Split:
        is_packed = self.pool.ndim == 2 and self.pool.dtype in PACKED_TYPES
        dtype = self.pool.dtype if is_packed else _precision(self.pool)
        samples: np.ndarray = np.empty((len(self), *self.pool.shape[1:]), dtype)
        for block in row_blocks(samples):
            samples[block] = self.pool[self.rows[block]]
        return Split(samples, self.labels if self.targets is None else self.targets[self.rows])


def row_blocks(samples: np.ndarray) -> list[slice]:
    """Runs of samples short enough that a copy of one takes little memory."""
    step = _VALUES_AT_ONCE // max(samples[:1].size, 1) + 1
    return [slice(start, start + step) for start in range(0, len(samples), step)]


def _precision(samples: np.ndarray) -> type:
    """A table is standardised before it is rounded, since its columns may vary very little."""
    return np.float64 if samples.ndim == 2 else np.float32
