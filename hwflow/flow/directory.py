"""The run directory. A step's folder appears whole or not at all, and no result is deleted."""

import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import yaml
from filelock import FileLock, Timeout

from hwflow.config.flow import Flow
from hwflow.config.records import RECORD_FILE, Record, read_record, stored_flow
from hwflow.config.schema import Section
from hwflow.design.network import Design
from hwflow.design.storage import load_design
from hwflow.errors import HwflowError, InputError
from hwflow.flow.catalogue import STEPS, before
from hwflow.flow.metrics import Metrics, Result
from hwflow.flow.outcome import DESIGN_FILE, Outcome, digest
from hwflow.flow.results import DesignResult

Kind = TypeVar("Kind", bound=Result)


class Run:
    """A run directory, from which to read designs and results.

    Args:
        path: The directory, which need not exist yet.

    Example:
        >>> from hwflow.flow import Run
        >>> from hwflow.flow.results import ExportedGds
        >>> Run("runs/wine").result(ExportedGds).chip.heaters  # doctest: +SKIP
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def folder(self, step: str) -> Path:
        """The folder that holds the files of a step, such as `export-gds`."""
        return self.path / step

    def flow(self, overrides: tuple[str, ...] = ()) -> Flow:
        """The run's settings, with any `overrides` written as for `--set`."""
        return stored_flow(self.path, overrides)

    def record(self, step: str) -> Record | None:
        return read_record(self.folder(step))

    def outcome(self, kind: type[Kind]) -> Outcome[Kind]:
        return Outcome(kind, self.folder(kind.step), self.record(kind.step))

    def result(self, kind: type[Kind]) -> Kind | None:
        """A step's metrics as a class of `hwflow.flow.results`, or None if it has not run."""
        return self.outcome(kind).result

    def metrics(self) -> dict[str, Metrics]:
        """Each finished step's metrics, in the order of the flow."""
        return {step: record.metrics for step in STEPS if (record := self.record(step))}

    def designs(self, reader: str | None = None) -> list[Outcome[DesignResult]]:
        """The steps that have made a design, or those ahead of `reader`. The latest is last."""
        kinds = [step.result for step in (before(reader) if reader else STEPS.values())]
        outcomes = [self.outcome(kind) for kind in kinds if issubclass(kind, DesignResult)]
        if not any(outcomes):
            raise InputError(f"{self.path} holds no design yet. Run hwflow train or import first.")
        return [outcome for outcome in outcomes if outcome]

    def design_step(self, reader: str | None = None) -> str:
        """The step that made the latest design, or the latest one ahead of `reader`."""
        return self.designs(reader)[-1].kind.step

    def design(self, step: str | None = None) -> Design:
        """The design that `step` made, by default the latest."""
        return load_design(self.folder(step or self.design_step()) / DESIGN_FILE)

    def digests(self) -> dict[str, str]:
        """The digest of each finished step's files as they are now."""
        return {
            step: digest(self.folder(step), metrics) for step, metrics in self.metrics().items()
        }

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.path)

    def workspace(self, step: str, identity: list[str]) -> Path:
        """A step's scratch folder, with its checkpoints if the same work was interrupted."""
        key = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12]
        workspace = self.path / ".unfinished" / f"{step}.{key}"
        shutil.rmtree(workspace / "out", ignore_errors=True)
        (workspace / "out").mkdir(parents=True)
        (workspace / "checkpoints").mkdir(exist_ok=True)
        return workspace

    def publish(self, step: str, workspace: Path, record: Record) -> None:
        """Make the files in `workspace` the results of `step`, which has none."""
        write_atomically(workspace / "out" / RECORD_FILE, json.dumps(asdict(record), indent=1))
        (workspace / "out").rename(self.folder(step))
        self.write_metrics()
        for finished_or_abandoned in workspace.parent.glob(f"{step}.*"):
            shutil.rmtree(finished_or_abandoned)

    def supersede(self, step: str) -> None:
        """Move a step's results to `superseded/`, where they no longer pass for current."""
        folder = self.folder(step)
        if folder.exists():
            self.write_metrics(without=step)
            shelf = self.path / "superseded"
            shelf.mkdir(exist_ok=True)
            places = (shelf / f"{step}-{number}" for number in itertools.count(1))
            folder.rename(next(place for place in places if not place.exists()))

    def write_metrics(self, without: str | None = None) -> None:
        metrics = {step: values for step, values in self.metrics().items() if step != without}
        write_atomically(self.path / "metrics.json", json.dumps(metrics, indent=1))

    def write_settings(self, name: str, settings: Section, heading: str = "") -> None:
        write_atomically(self.path / f"{name}.yaml", heading + as_yaml(settings))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system frees the lock if this one dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise HwflowError(f"Another hwflow is working in {folder}.") from None
    try:
        yield
    finally:
        lock.release()


def as_yaml(settings: Section) -> str:
    return yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def write_atomically(path: Path, text: str) -> None:
    if path.is_file() and path.read_text("utf-8", errors="replace") == text:
        return
    unfinished = path.with_name(f".{path.name}.partial")
    with unfinished.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
