"""Number a source's classes, and hold out its validation and test samples."""

import hashlib
import logging
import re

import numpy as np

from hwflow.config.data import Data
from hwflow.data.dataset import Dataset, Source, Split
from hwflow.data.limits import MAX_CLASSES, check_limit
from hwflow.data.repeats import without_repeats
from hwflow.data.samples import as_samples, black_level
from hwflow.data.selection import Selection, row_blocks
from hwflow.errors import InputError, first_few

log = logging.getLogger(__name__)
# Just above a 12-bit camera's white, in a 16-bit file.
_DIM = 1 / 16
_OTHER = "If they are numbers, images or fields to give, set data.target."


def split_source(source: Source, settings: Data, seed: int, screened: bool = True) -> Dataset:
    """The dataset that `source` holds. `seed` draws the validation split, never the test split."""
    black = 0.0
    if source.white_level:
        settings = settings.model_copy(update={"white_level": source.white_level})
    else:
        black = black_level((stored for stored, _ in source.parts.values()), settings)
    settings = settings.model_copy(update={"black_level": black})
    classes, parts = _numbered(source, settings)
    fingerprint = _fingerprint(source, classes, parts)
    log.info("data: %d classes: %s", len(classes), first_few(classes))
    if black:
        log.info("data: a pixel of %g is black", black)
    (train, validation, test), repeats, is_redrawn = held_out(parts, settings, seed, screened)
    if is_redrawn:
        # A design that was trained on all of the source has seen these held-out samples.
        fingerprint = hashlib.sha256(f"{fingerprint} redrawn".encode()).hexdigest()
    described = classes, fingerprint, source.skipped, source.columns, repeats, black
    return Dataset(train, validation, test, *described)


def held_out(
    parts: dict[str, Selection], settings: Data, seed: int, screened: bool = True
) -> tuple[list[Split], int, bool]:
    """The three splits, how many test samples were repeats, and whether a split was drawn anew."""
    train, test, validation = parts.pop("train"), parts.pop("test", None), parts.get("validation")
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    repeats, is_redrawn = 0, False
    if test is None:
        train, test = train.hold_out(settings.test_fraction, fixed)
    if screened:
        train, test, repeats, is_redrawn = without_repeats(
            "test", test, train, settings.test_fraction, fixed
        )
    if validation is None and np.bincount(train.labels).max() == 1:
        log.warning("One training sample a class leaves none to hold out, so it validates as well.")
        validation = train
    elif validation is None:
        train, validation = train.hold_out(settings.validation_fraction, rng)
    if screened and validation is not train:
        train, validation, _, is_validation_redrawn = without_repeats(
            "validation", validation, train, settings.validation_fraction, rng, test
        )
        is_redrawn |= is_validation_redrawn
    if settings.train_limit and settings.train_limit < len(train):
        train = train.subset(np.argsort(train.ranks(rng))[: settings.train_limit])
    splits = [train.split(), validation.split(), test.split()]
    _warn_if_dim(splits[0].samples)
    return splits, repeats, is_redrawn


def _numbered(source: Source, settings: Data) -> tuple[tuple[str, ...], dict[str, Selection]]:
    """The classes, and each part of the source with its labels as indices into them."""
    origin, names, which = settings.source, {}, {}
    for part, pair in source.parts.items():
        distinct, which[part] = np.unique(_labels(*pair, origin), return_inverse=True)
        names[part] = [str(label) for label in distinct.tolist()]
    classes, parts = _classes(names, origin), {}
    for part, (stored, _) in source.parts.items():
        indices = np.array([classes.index(name) for name in names[part]], np.int64)
        parts[part] = Selection.of(as_samples(stored, settings, origin), indices[which[part]])
    if len(shapes := {part.pool.shape[1:] for part in parts.values()}) > 1:
        raise InputError(f"The splits of {origin} differ in shape: {sorted(shapes)}.")
    return classes, parts


def _fingerprint(source: Source, classes: tuple[str, ...], parts: dict[str, Selection]) -> str:
    """Stored runs know their data by this, so the same source must always give the same one."""
    digest = hashlib.sha256(repr(classes).encode())
    for part, (stored, _) in sorted(source.parts.items()):
        digest.update(f"{part}{stored.shape}".encode() + parts[part].labels.tobytes())
        for block in row_blocks(stored):
            digest.update(np.ascontiguousarray(stored[block], source.stands_for).data)
    return digest.hexdigest()


def _warn_if_dim(samples: np.ndarray) -> None:
    if samples.ndim == 3 and (brightest := samples.max()) < _DIM:
        log.warning(
            f"The brightest training pixel is {brightest:.1%} of white. If these images use only "
            "part of their depth, as a 12-bit camera's do, set data.white_level."
        )


def _labels(samples: np.ndarray, labels: np.ndarray, origin: str) -> np.ndarray:
    """One label a sample, from numbers, text, a column of either, or one-hot rows."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all():
        labels = labels.argmax(1)
    if labels.ndim != 1 or labels.shape != samples.shape[:1]:
        raise InputError(
            f"{origin} needs one label a sample, but has samples shaped {samples.shape} and "
            f"labels shaped {labels.shape}. {_OTHER}"
        )
    if (
        labels.dtype.kind == "f"
        and ((abs(labels) < np.float64(2**63)) & (labels == np.round(labels))).all()
    ):
        labels = labels.astype(np.int64)
    if labels.dtype.kind not in "buiSU":
        raise InputError(
            f"The labels of {origin} must be whole numbers or names of classes. " + _OTHER
        )
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, errors="replace")
    return labels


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
