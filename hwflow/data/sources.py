"""Tell what kind of source `data.source` is, and read it."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from hwflow.config.data import NAMED_DATASETS, Data
from hwflow.config.schema import did_you_mean
from hwflow.data.arrays import idx_files, read_idx, read_npz
from hwflow.data.dataset import Dataset, Source
from hwflow.data.splitting import split_source
from hwflow.errors import InputError


def load_dataset(settings: Data, seed: int) -> Dataset:
    """Read `settings.source`, and split it for training, validation and testing."""
    return split_source(_read(settings), settings, seed)


def _read(settings: Data) -> Source:
    if settings.source == "digits":
        return _digits()
    path = Path(settings.source).expanduser()
    if not path.exists():
        raise InputError(
            f"data.source: '{settings.source}' is neither a path nor a dataset's name. "
            + did_you_mean(path.name, list(NAMED_DATASETS))
        )
    if path.is_dir() and (files := idx_files(path)):
        return read_idx(files)
    return read_npz(path)


def _digits() -> Source:
    """scikit-learn's 8 × 8 digits, read from its file since importing it takes over a second."""
    spec = find_spec("sklearn")
    assert spec and spec.origin
    table = np.loadtxt(Path(spec.origin).parent / "datasets/data/digits.csv.gz", delimiter=",")
    return Source({"train": (table[:, :-1].reshape(-1, 8, 8) / 16, table[:, -1])})
