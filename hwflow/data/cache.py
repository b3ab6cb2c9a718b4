"""Where downloaded datasets and trained teachers are kept between runs."""

import os
from pathlib import Path

import pooch


def cache_folder() -> Path:
    """HWFLOW_CACHE if it is set, and otherwise the system's cache folder for hwflow."""
    return Path(os.environ.get("HWFLOW_CACHE") or pooch.os_cache("hwflow"))
