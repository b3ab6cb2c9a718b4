"""What a lab needs of a run directory."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from hwflow.config.bench import BenchSettings
from hwflow.config.cache import cache_folder
from hwflow.config.flow import Flow, load_flow
from hwflow.config.package import in_package, load_package
from hwflow.config.pdk import Pdk, load_pdk
from hwflow.data import load_dataset
from hwflow.design.imported import imported_matrix
from hwflow.design.storage import load_design
from hwflow.errors import InputError
from hwflow.lab.job import TrainingJob
from hwflow.training.objective import Lesson
from hwflow.training.setup import TrainingSetup
from hwflow.training.teachers.built_in import teach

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


def _setup(run: Path, flow: Flow) -> TrainingSetup:
    if not (record := run / "train" / "step.json").is_file():
        raise InputError(f"{run} was not trained on data, so its encoders cannot be retrained.")
    setup = TrainingSetup(load_dataset(flow.data), flow.train, flow.seed)
    if setup.dataset.fingerprint != json.loads(record.read_bytes())["data"]:
        raise InputError(
            f"{flow.data.source} is not the data that {run} was trained on. Point data.source in "
            "its flow.yaml at that data."
        )
    if not (distill := flow.train.distill):
        return setup
    taught = teach(setup, distill, [run / "train", cache_folder()])[1]
    return replace(setup, lesson=Lesson(taught["logits"], distill))
