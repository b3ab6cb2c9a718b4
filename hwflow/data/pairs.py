"""Datasets whose targets are numbers, images or complex fields."""

import hashlib
import logging
from dataclasses import replace

import numpy as np

from hwflow.config.data import Data
from hwflow.data.dataset import Dataset, Source, Split
from hwflow.data.samples import as_samples, black_level
from hwflow.data.selection import Selection
from hwflow.data.splitting import held_out
from hwflow.data.words import is_number
from hwflow.design.target import Target
from hwflow.errors import InputError

log = logging.getLogger(__name__)
FEWEST_TO_HOLD_OUT = 30
"""Fewer pairs of images than this say what the optics must do, rather than sample it."""
_FEWEST_ROWS = 10

Pair = tuple[np.ndarray, np.ndarray]


def matrix_pairs(matrix: np.ndarray) -> Dataset:
    """A matrix as a target: each input port lit alone, and the column that should leave.

    Args:
        matrix: The wanted fields as (outputs, inputs), at any overall scale and phase.

    Example:
        >>> len(matrix_pairs(np.eye(4)).train)
        4
    """
    source = Source({"train": (np.eye(matrix.shape[1]), matrix.T)})
    return paired_dataset(source, Data(source="the matrix", target="fields"))


def paired_dataset(source: Source, settings: Data, seed: int = 0) -> Dataset:
    """The dataset that `source` holds, where the second of each pair is no class."""
    black = 0.0
    if source.white_level:
        settings = settings.model_copy(update={"white_level": source.white_level})
    elif settings.target in ("numbers", "images"):
        black = black_level((stored for stored, _ in source.parts.values()), settings)
    read = {"numbers": _numbers, "images": _images}.get(settings.target, _fields)
    as_stored = settings.model_copy(update={"black_level": black})
    parts = {part: read(*pair, as_stored) for part, pair in sorted(source.parts.items())}
    _check_shapes(parts, settings.source)
    digest = hashlib.sha256(settings.target.encode())
    for part, arrays in parts.items():
        for array in arrays:
            digest.update(f"{part}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
    (train, validation, test), repeats = _splits(parts, settings, seed)
    target, names = _target(train.labels, settings), source.target_names
    if not (target.shape or names):
        names = tuple(f"y{number}" for number in range(1, len(target.scale) + 1))
    described = names, digest.hexdigest(), source.skipped, source.columns, repeats, black
    return Dataset(train, validation, test, *described, target)


def _splits(parts: dict[str, Pair], settings: Data, seed: int) -> tuple[list[Split], int]:
    """Training, validation and test, and how many test samples were left out as repeats."""
    count = len(parts["train"][0])
    if settings.target == "numbers" and count < _FEWEST_ROWS:
        raise InputError(
            f"{settings.source} has {count} samples, too few to train, validate and test on. "
            f"Give at least {_FEWEST_ROWS}."
        )
    is_many_images = settings.target == "images" and count >= FEWEST_TO_HOLD_OUT
    if settings.target == "numbers" or is_many_images:
        # With one label for all, samples are held out at random.
        chosen = {
            part: replace(Selection.of(samples, np.zeros(len(samples), np.int64)), targets=targets)
            for part, (samples, targets) in parts.items()
        }
        splits, repeats, _ = held_out(chosen, settings, seed)
        return splits, repeats
    log.info("data: all %d pairs are trained on, since they say what the optics must do", count)
    given = {part: Split(*pair) for part, pair in parts.items()}
    return [given.get(part, given["train"]) for part in ("train", "validation", "test")], 0


def _target(targets: np.ndarray, settings: Data) -> Target:
    if settings.target == "numbers":
        if not np.ptp(targets, axis=0).all():
            raise InputError(f"A target of {settings.source} is the same for all training samples.")
        mean, spread = (tuple(each.tolist()) for each in (targets.mean(0), targets.std(0)))
        return Target("numbers", offset=mean, scale=spread)
    if targets.ndim == 2:
        return Target(settings.target, targets.shape[1:])
    return Target(settings.target, targets.shape[2:], targets.shape[1])


def _check_shapes(parts: dict[str, Pair], origin: str) -> None:
    for samples, targets in parts.values():
        if len(samples) != len(targets):
            raise InputError(
                f"{origin} needs one target a sample, but has samples shaped {samples.shape} and "
                f"{len(targets):,} targets. Count the samples along the first axis of both."
            )
    if len(shapes := {(x.shape[1:], y.shape[1:]) for x, y in parts.values()}) > 1:
        raise InputError(f"The splits of {origin} differ in shape: {sorted(shapes)}.")


def _numbers(samples: np.ndarray, targets: np.ndarray, settings: Data) -> Pair:
    if targets.dtype.kind == "U" and all(map(is_number, np.unique(targets))):
        targets = targets.astype(float)  # Images in folders that are named by their number.
    _check(targets, "targets", "buif", {1: "(samples,)", 2: "(samples, numbers)"}, settings)
    columns = targets.reshape(len(targets), -1).astype(float)
    return as_samples(samples, settings, settings.source), columns


def _images(samples: np.ndarray, targets: np.ndarray, settings: Data) -> Pair:
    """The targets come as (samples, wavelengths, rows, columns)."""
    _check(samples, "samples", "buif", {3: _PLANES, 4: "the same with colours"}, settings)
    _check(targets, "targets", "buif", {3: _PLANES, 4: _PLANES_BY_WAVELENGTH}, settings)
    origin, planes = settings.source, targets.reshape(-1, *targets.shape[-2:])
    images = as_samples(samples, settings, origin)
    wanted = images if targets is samples else as_samples(planes, settings, f"{origin}'s targets")
    wanted = wanted.reshape(len(targets), -1, *wanted.shape[1:])
    _refuse_dark(images, "sample", origin)
    _refuse_dark(wanted, "target", origin)
    return images, wanted


def _fields(samples: np.ndarray, targets: np.ndarray, settings: Data) -> Pair:
    """Planes' targets come as (samples, wavelengths, rows, columns), and ports' as they are."""
    on_ports, origin = {2: "(samples, ports)"}, settings.source
    _check(samples, "samples", "buifc", on_ports | {3: _PLANES}, settings)
    shapes = on_ports if samples.ndim == 2 else {3: _PLANES, 4: _PLANES_BY_WAVELENGTH}
    _check(targets, "targets", "buifc", shapes, settings)
    if targets.ndim == 3:
        targets = targets[:, None]
    _refuse_dark(samples, "sample", origin)
    if settings.target == "modes":
        _refuse_dark(targets[:, None] if targets.ndim == 2 else targets, "target", origin, axes=2)
    elif not targets.any():
        raise InputError(f"Every target of {origin} is dark.")
    return _of_unit_power(samples), _of_unit_power(targets)


_PLANES = "(samples, rows, columns)"
_PLANES_BY_WAVELENGTH = "(samples, wavelengths, rows, columns)"


def _check(
    values: np.ndarray, role: str, kinds: str, shapes: dict[int, str], settings: Data
) -> None:
    what = f"With data.target: {settings.target}, the {role} of {settings.source}"
    if values.dtype.kind not in kinds or values.ndim not in shapes or not values.size:
        raise InputError(
            f"{what} must be {'' if 'c' in kinds else 'real '}numbers shaped "
            f"{' or '.join(shapes.values())}, not {values.dtype} shaped {values.shape}."
        )
    if not np.isfinite(values).all():
        first = np.argwhere(~np.isfinite(values))[0, 0]
        raise InputError(f"{what} must be finite, and number {first} is not. Remove it.")


def _refuse_dark(values: np.ndarray, role: str, origin: str, axes: int = 1) -> None:
    """Each item that the first `axes` count must hold some light."""
    is_lit = values.any(tuple(range(axes, values.ndim)))
    if not is_lit.all():
        raise InputError(f"The {role} {np.argwhere(~is_lit)[0, 0]} of {origin} is dark. Remove it.")


def _of_unit_power(fields: np.ndarray) -> np.ndarray:
    """With a mean power of 1 a sample, whatever their unit, so that single precision holds them."""
    fields = fields / np.abs(fields).max().astype(float)
    return np.ascontiguousarray(fields * len(fields) ** 0.5 / np.linalg.norm(fields), np.complex64)
