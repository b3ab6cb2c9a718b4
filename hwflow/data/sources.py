"""Tell what kind of source `data.source` is, and read it."""

from hwflow.config.data import NAMED_DATASETS, Data
from hwflow.config.files import expand_home
from hwflow.config.schema import did_you_mean
from hwflow.data.archives import ARCHIVE_SUFFIXES
from hwflow.data.arrays import ARRAY_SUFFIXES
from hwflow.data.dataset import Dataset, Source
from hwflow.data.downloads import CIFAR_ARCHIVE, fetch, read_cifar
from hwflow.data.features import read_labelled_table
from hwflow.data.folders import read_image_folders
from hwflow.data.images import IMAGE_SUFFIXES
from hwflow.data.labelled_arrays import idx_files, read_idx, read_labelled_arrays
from hwflow.data.pairs import paired_dataset
from hwflow.data.splitting import split_source
from hwflow.data.targets import (
    diabetes_source,
    hermite_gauss_source,
    read_lone_file,
    with_images_as_targets,
)
from hwflow.errors import InputError


def load_dataset(settings: Data, seed: int = 0, screened: bool = True) -> Dataset:
    """Read a dataset, and split it for training, validation and testing, as a run does.

    Args:
        settings: A flow's `data` section.
        seed: Draws the validation split, never the test split. Every run uses 0.
        screened: If false, row numbers and repeated samples stay in, and the outer folders are
            the classes. A stored design that was trained that way needs its data that way.

    Example:
        >>> from hwflow.config.flow import load_flow
        >>> from hwflow.data import load_dataset
        >>> wines = load_dataset(load_flow("first-chip").data)
        >>> wines.classes, wines.test.samples.shape
        (('0', '1', '2'), (36, 13))
    """
    if settings.target != "classes":
        source = _read(settings, screened)
        is_imaging = settings.target == "images"
        return paired_dataset(
            with_images_as_targets(source) if is_imaging else source, settings, seed
        )
    if not screened and not settings.class_folders:
        settings = settings.model_copy(update={"class_folders": "outer"})
    return split_source(_read(settings, screened), settings, seed, screened)


def _read(settings: Data, screened: bool) -> Source:
    if settings.source == "digits":
        return _digits()
    if settings.source == "sklearn-wine":
        return _wine()
    if settings.source == "sklearn-diabetes":
        return diabetes_source()
    if settings.source == "hermite-gauss":
        return hermite_gauss_source(settings)
    is_named = settings.source in NAMED_DATASETS
    path = fetch(settings.source) if is_named else expand_home(settings.source)
    if not path.exists():
        raise InputError(
            f"data.source: '{settings.source}' is neither a path nor a dataset's name. "
            + did_you_mean(path.name.lower(), list(NAMED_DATASETS))
        )
    if path.is_dir() and (files := idx_files(path)):
        return read_idx(files)
    name = path.name.lower()
    if name == CIFAR_ARCHIVE:
        return read_cifar(path)
    if path.is_dir() or name.endswith(ARCHIVE_SUFFIXES):
        return read_image_folders(path, settings)
    if name.endswith(ARRAY_SUFFIXES):
        return read_labelled_arrays(path)
    if settings.target != "classes":
        return read_lone_file(path, settings)
    if name.endswith(IMAGE_SUFFIXES):
        raise InputError(
            f"data.source: {path} is one image. Give a folder with a folder a class or, for a "
            "hologram of it, set data.target to images."
        )
    return read_labelled_table(path, settings, keep_row_numbers=not screened)


def _digits() -> Source:
    """scikit-learn's 8 × 8 digits."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    return Source({"train": (digits.images / 16, digits.target)}, white_level=1)


def _wine() -> Source:
    """scikit-learn's table of 13 measurements of wines from three cultivars."""
    from sklearn.datasets import load_wine

    wine = load_wine()
    return Source({"train": (wine.data, wine.target)}, columns=tuple(wine.feature_names))
