"""A sweep's directory. All that is known of a run is read from there, so a copy is as good."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hwflow.config.flow import Flow
from hwflow.errors import InputError
from hwflow.flow.catalogue import asked_for
from hwflow.flow.directory import Run, locked
from hwflow.sweep.plan import PLAN_FILE, Plan, Trial, read_plan

Status = Literal["done", "failed", "unfinished"]


@dataclass(frozen=True)
class Finding:
    """What a trial's run holds."""

    trial: Trial
    status: Status
    metrics: dict[str, dict[str, Any]]
    """By step, of the steps that the sweep asks for."""
    error: str = ""


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    def run(self, trial: Trial) -> Run:
        return Run(self.path / "runs" / trial.name)

    def log(self, trial: Trial) -> Path:
        return self.path / "logs" / f"{trial.name}.log"

    def error_file(self, trial: Trial) -> Path:
        return self.path / "logs" / f"{trial.name}.error"

    def every_run(self) -> list[Path]:
        """Those of earlier commands too, which may have made steps that this one needs."""
        return sorted(path.parent for path in self.path.glob("runs/*/flow.yaml"))

    @contextmanager
    def claimed(self, plan: Plan) -> Iterator[None]:
        """Make `plan` the folder's own, and keep other sweeps out meanwhile."""
        with locked(self.path):
            visible = [path for path in self.path.iterdir() if not path.name.startswith(".")]
            if visible and not (self.path / PLAN_FILE).is_file():
                raise InputError(
                    f"{self.path} holds other files ({visible[0].name}). Pick another with -o."
                )
            if visible and (held := read_plan(self.path).name) != plan.name:
                raise InputError(
                    f"{self.path} is a sweep of '{held}', not of '{plan.name}'. "
                    "Pick another with -o."
                )
            plan.write(self.path)
            yield

    def finding(self, trial: Trial, until: str | None) -> Finding:
        run, steps = self.run(trial), asked_for(trial.flow, until)
        try:
            # A run that an earlier command made with other settings says nothing of this trial.
            is_its_own = _placeless(run.flow()) == _placeless(trial.flow)
            held = run.metrics() if is_its_own else {}
        except InputError:
            held = {}
        metrics = {step: held[step] for step in steps if step in held}
        if (file := self.error_file(trial)).is_file():
            return Finding(trial, "failed", metrics, file.read_text("utf-8"))
        is_done = len(metrics) == len(steps) and not any("failed" in m for m in metrics.values())
        return Finding(trial, "done" if is_done else "unfinished", metrics)


def _placeless(flow: Flow) -> dict[str, Any]:
    """Neither where the work runs nor where the data lies is part of a result."""
    return flow.model_dump(exclude={"device": True, "data": {"source"}})
