"""What a lab needs of a run directory."""

from functools import partial
from pathlib import Path

from hwflow.config.bench import BenchSettings
from hwflow.config.flow import Flow
from hwflow.config.package import in_package, load_package
from hwflow.config.pdk import Pdk, load_pdk
from hwflow.config.records import stored_flow, trained_on
from hwflow.data import load_dataset
from hwflow.data.recorded import as_recorded
from hwflow.design.imported import imported_matrix
from hwflow.design.storage import load_design
from hwflow.errors import InputError
from hwflow.lab.job import TrainingJob
from hwflow.training.setup import TrainingSetup
from hwflow.training.teachers.lessons import taught, teacher_of

EXPORT_FOLDER = "export-gds"


def pdk_of(run: Path) -> Pdk:
    """In the run's package, from the run's own copies, which go wherever the run does."""
    has_package, pdk = stored_flow(run).package, load_pdk(run / "pdk.yaml")
    return in_package(pdk, load_package(run / "package.yaml")) if has_package else pdk


def job_of(run: Path) -> TrainingJob:
    flow = stored_flow(run)
    budget_mw = flow.prune.budget.power_mw if flow.prune and flow.prune.budget else None
    settings, setup = flow.bench or BenchSettings(), partial(_setup, run, flow)
    imported = run / "import" / "design.safetensors"
    is_own_target = imported.is_file() and not trained_on(run)
    matrix = imported_matrix(load_design(imported)) if is_own_target else None
    return TrainingJob(
        run / EXPORT_FOLDER, pdk_of(run), settings, budget_mw, flow.calibrate, setup, matrix
    )


def _setup(run: Path, flow: Flow) -> TrainingSetup:
    if not (fingerprint := trained_on(run)):
        raise InputError(f"{run} has no data, so its encoders cannot be retrained.")
    dataset = as_recorded(load_dataset(flow.data), flow.data, fingerprint, run)
    setup = TrainingSetup(dataset, flow.train, flow.seed)
    return taught(setup, run, teacher_of(run, setup))
