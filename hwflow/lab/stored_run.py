"""What a lab needs of a run directory."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from hwflow.config.bench import BenchSettings
from hwflow.config.flow import Flow, load_flow
from hwflow.config.package import in_package, load_package
from hwflow.config.pdk import Pdk, load_pdk
from hwflow.data import load_dataset
from hwflow.data.recorded import as_recorded
from hwflow.design.imported import imported_matrix
from hwflow.design.storage import load_design
from hwflow.errors import InputError
from hwflow.lab.job import TrainingJob
from hwflow.training.setup import TrainingSetup
from hwflow.training.teachers.lessons import taught, teacher_of

EXPORT_FOLDER = "export-gds"


def flow_of(run: Path) -> Flow:
    if not (run / "flow.yaml").is_file():
        raise InputError(f"{run} is not a run: it has no flow.yaml.")
    return load_flow(run / "flow.yaml")


def pdk_of(run: Path) -> Pdk:
    """In the run's package, from the run's own copies, which go wherever the run does."""
    has_package, pdk = flow_of(run).package, load_pdk(run / "pdk.yaml")
    return in_package(pdk, load_package(run / "package.yaml")) if has_package else pdk


def job_of(run: Path) -> TrainingJob:
    flow = flow_of(run)
    budget_mw = flow.prune.budget.power_mw if flow.prune and flow.prune.budget else None
    settings, setup = flow.bench or BenchSettings(), partial(_setup, run, flow)
    imported = run / "import" / "design.safetensors"
    matrix = imported_matrix(load_design(imported)) if imported.is_file() else None
    return TrainingJob(
        run / EXPORT_FOLDER, pdk_of(run), settings, budget_mw, flow.calibrate, setup, matrix
    )


def first_record(run: Path) -> dict[str, Any]:
    """What the step that started the run wrote of itself: training, or else the import."""
    records = (run / step / "step.json" for step in ("train", "import"))
    return next((json.loads(path.read_bytes()) for path in records if path.is_file()), {})


def _setup(run: Path, flow: Flow) -> TrainingSetup:
    if not (fingerprint := first_record(run).get("data")):
        raise InputError(f"{run} has no data, so its encoders cannot be retrained.")
    dataset = as_recorded(load_dataset(flow.data), flow.data, fingerprint, run)
    setup = TrainingSetup(dataset, flow.train, flow.seed)
    return taught(setup, run, teacher_of(run, setup))
