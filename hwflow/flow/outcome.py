"""What one step has left in a run: its folder, and the record of how that was made."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError

from hwflow.config.records import RECORD_FILE, Record, damaged
from hwflow.design.network import Design
from hwflow.design.storage import load_design
from hwflow.flow.metrics import Metrics, Result

DESIGN_FILE = "design.safetensors"

Kind = TypeVar("Kind", bound=Result, covariant=True)


@dataclass(frozen=True)
class Outcome(Generic[Kind]):
    """A step's place in a run. It is true if the step has run."""

    kind: type[Kind]
    folder: Path
    record: Record | None

    def __bool__(self) -> bool:
        return self.record is not None

    @cached_property
    def result(self) -> Kind | None:
        """None if the step has not run, or failed before it measured anything."""
        if self.record is None or (self.record.metrics.keys() <= {"failed"} and self.record.failed):
            return None
        try:
            return self.kind.from_metrics(self.record.metrics)
        except ValidationError:
            raise damaged(self.folder) from None

    @property
    def failure(self) -> str | None:
        """Why the step failed a check, if it did."""
        return self.record.metrics.get("failed") if self.record else None

    @property
    def is_altered(self) -> bool:
        """Whether the step has run, and its files are not as it left them."""
        record = self.record
        return record is not None and digest(self.folder, record.metrics) != record.digest

    def design(self) -> Design:
        return load_design(self.folder / DESIGN_FILE)


def digest(folder: Path, metrics: Metrics) -> str:
    """A hash of a step's design or, where it makes none, of all its files and its metrics."""
    files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    if folder / DESIGN_FILE in files:
        return file_digest(folder / DESIGN_FILE)
    combined = hashlib.sha256(json.dumps(metrics).encode())
    for path in files:
        if path.name != RECORD_FILE and not path.name.startswith("."):
            combined.update((path.name + file_digest(path)).encode())
    return combined.hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
