"""What a run directory says of itself: its flow, and the record of how each step was made."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwflow.config.data import Data
from hwflow.config.flow import Flow, load_flow
from hwflow.errors import InputError

FORMAT_VERSION = 2
RECORD_FILE = "step.json"


@dataclass(frozen=True, kw_only=True)
class Origin:
    """All that a step's results follow from."""

    revision: int = 1
    """The step's revision. Records of format version 1 name none."""
    settings: dict[str, Any]
    """The values of the settings that it declares, by dotted key."""
    inputs: dict[str, str]
    """The digest of each earlier step that it reads."""
    data: str | None
    """The fingerprint of the dataset, if it uses one."""

    @property
    def address(self) -> str:
        """The same for any two runs of a step that must give the same results."""
        parts = [self.revision, self.settings, self.inputs, self.data]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True, kw_only=True)
class Record(Origin):
    """The contents of step.json."""

    digest: str
    """The digest of the step's own files as it left them."""
    metrics: dict[str, Any]
    failed: bool = False
    format_version: int = FORMAT_VERSION


def read_record(folder: Path) -> Record | None:
    path = folder / RECORD_FILE
    if not path.is_file():
        return None
    try:
        values = json.loads(path.read_bytes())
        if values["format_version"] <= FORMAT_VERSION:
            return Record(**values)
    except (ValueError, TypeError, KeyError):
        raise damaged(folder) from None
    raise InputError(f"{folder.parent} was written by a newer hwflow. Upgrade to open it.")


def damaged(folder: Path) -> InputError:
    return InputError(f"{folder / RECORD_FILE} is damaged. Move {folder} away to redo it.")


def stored_flow(run: Path, overrides: Iterable[str] = ()) -> Flow:
    if not (run / "flow.yaml").is_file():
        raise InputError(f"{run} is not a run: it has no flow.yaml. Start with train.")
    return load_flow(run / "flow.yaml", tuple(overrides))


def trained_on(run: Path) -> str | None:
    """The fingerprint of the data that the run was trained on or imported with, if any."""
    record = _first_record(run)
    return record.data if record else None


def for_new_samples(run: Path, settings: Data) -> Data:
    """With the black level of the run's own data. A few bright images cannot show that it is −1."""
    if settings.black_level is not None or not (record := _first_record(run)):
        return settings
    return settings.model_copy(update={"black_level": record.metrics.get("black_level")})


def _first_record(run: Path) -> Record | None:
    return read_record(run / "train") or read_record(run / "import")
