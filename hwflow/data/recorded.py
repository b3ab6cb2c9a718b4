"""Hold a run to the data that it started from."""

from pathlib import Path

from hwflow.config.data import Data
from hwflow.data.dataset import Dataset
from hwflow.data.sources import load_dataset
from hwflow.errors import InputError


def as_recorded(loaded: Dataset, settings: Data, fingerprint: str | None, run: Path) -> Dataset:
    """The data that `run` recorded as `fingerprint`, given what `settings` load today."""
    if loaded.fingerprint == fingerprint:
        return loaded
    # Version 1 trained on row numbers and repeated samples, which its designs expect.
    if (whole := load_dataset(settings, screened=False)).fingerprint == fingerprint:
        return whole
    raise InputError(
        f"{settings.source} is not the data that {run} was trained on. "
        "Point data.source at that data, or train again."
    )
