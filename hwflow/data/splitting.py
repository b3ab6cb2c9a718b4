"""Number a source's classes, and hold out its validation and test samples."""

import hashlib
import logging
import re

import numpy as np

from hwflow.config.data import Data
from hwflow.data.dataset import Dataset, Source, Split
from hwflow.data.limits import MAX_CLASSES, check_limit
from hwflow.data.samples import as_samples
from hwflow.errors import InputError

# Just above a 12-bit camera's white, in a 16-bit file.
_DIM = 1 / 16


def split_source(source: Source, settings: Data, seed: int) -> Dataset:
    """The dataset that `source` holds. `seed` draws the validation split, never the test split."""
    if source.white_level:
        settings = settings.model_copy(update={"white_level": source.white_level})
    names = {part: _names(*pair, settings.source) for part, pair in source.parts.items()}
    classes = _classes(names, settings.source)
    index = {name: number for number, name in enumerate(classes)}
    splits, digest = {}, hashlib.sha256(repr(classes).encode())
    for part, (stored, _) in sorted(source.parts.items()):
        labels = np.array([index[name] for name in names[part]], np.int64)
        splits[part] = Split(as_samples(stored, settings, settings.source), labels)
        digest.update(f"{part}{stored.shape}".encode() + labels.tobytes())
        digest.update(np.ascontiguousarray(stored).data)
    if len(shapes := {split.samples.shape[1:] for split in splits.values()}) > 1:
        raise InputError(f"The splits of {settings.source} differ in shape: {sorted(shapes)}.")

    train, rng = splits["train"], np.random.default_rng(seed)
    if "test" not in splits:
        train, splits["test"] = _hold_out(train, settings.test_fraction, np.random.default_rng(0))
    if "validation" not in splits:
        train, splits["validation"] = _hold_out(train, settings.validation_fraction, rng)
    if settings.train_limit and settings.train_limit < len(train):
        train = _subset(train, np.argsort(_ranks(train.labels, rng))[: settings.train_limit])
    if train.samples.ndim == 3 and (brightest := train.samples.max()) < _DIM:
        logging.getLogger(__name__).warning(
            f"The brightest training pixel is {brightest:.1%} of white. If these images use only "
            "part of their depth, as a 12-bit camera's do, set data.white_level."
        )
    held = splits["validation"], splits["test"]
    return Dataset(train, *held, classes, digest.hexdigest(), source.skipped, source.columns)


def _names(samples: np.ndarray, labels: np.ndarray, origin: str) -> list[str]:
    """One class name a sample, from numbers, text, a column of either, or one-hot rows."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all():
        labels = labels.argmax(1)
    if labels.ndim != 1 or labels.shape != samples.shape[:1]:
        raise InputError(
            f"{origin} needs one label a sample, but has samples shaped {samples.shape} and "
            f"labels shaped {labels.shape}."
        )
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels) & (labels == np.round(labels))).all():
            raise InputError(f"The labels of {origin} must be whole numbers or names of classes.")
        labels = labels.astype(np.int64)
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, errors="replace")
    return [str(label) for label in labels.tolist()]


def _classes(names: dict[str, list[str]], origin: str) -> tuple[str, ...]:
    classes = set(names["train"])
    what = f"{origin} has {{}} classes"
    check_limit(len(classes), MAX_CLASSES, what, "Are those the labels?")
    if len(classes) < 2:
        raise InputError(f"{origin} needs two classes or more, but has only {sorted(classes)}.")
    for part, labels in names.items():
        if unseen := sorted(set(labels) - classes):
            raise InputError(f"The {part} split of {origin} has untrained classes: {unseen[:10]}.")
    return tuple(sorted(classes, key=_natural_order))


def _natural_order(name: str) -> tuple[list[str], str]:
    """Sort numbers by value, so that class 2 comes before class 10."""
    return [
        piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)
    ], name


def _ranks(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random place in [0, 1) for each sample, evenly spaced within its class."""
    ranks = np.empty(len(labels))
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        ranks[labels == label] = rng.permutation(count) / count
    return ranks


def _hold_out(split: Split, fraction: float, rng: np.random.Generator) -> tuple[Split, Split]:
    """The kept and the held samples. Each class gives its share, and keeps one at least."""
    counts = np.bincount(split.labels)[split.labels]
    kept = np.maximum(counts - np.maximum(np.round(fraction * counts), 1), 1)
    held = _ranks(split.labels, rng) >= kept / counts
    if not held.any():
        raise InputError(
            "data.source has too few samples to train, validate and test on. "
            "Give at least three of each class."
        )
    return _subset(split, ~held), _subset(split, held)


def _subset(split: Split, chosen: np.ndarray) -> Split:
    return Split(split.samples[chosen], split.labels[chosen])
