"""Train the flow's model from the start."""

import shutil
import time
from typing import Any

from hwflow.flow.context import Context
from hwflow.flow.tables import write_table
from hwflow.nn.phases import phase_groups
from hwflow.training.census import census
from hwflow.training.disturbance import disturbance
from hwflow.training.efficiency import detector_efficiency
from hwflow.training.loop import Recipe, fit
from hwflow.training.start import initial_design


def run(context: Context) -> dict[str, Any]:
    flow, dataset, settings = context.flow, context.dataset, context.flow.train
    design = initial_design(flow.model, context.process, dataset, flow.seed)
    task = context.task
    model = task.network(design)
    is_lasso = settings.optimizer == "beta-lasso"
    recipe = Recipe(settings.epochs, settings.learning_rate, settings.l1, is_lasso)
    started = time.monotonic()
    outcome = fit(model, task, recipe, "train", disturbance(model, settings.phase_sigma_pi))
    seconds = time.monotonic() - started
    design = model.design()
    context.save(design)
    write_table(context.folder / "history.csv", outcome.history)
    phases = [group() for group in phase_groups(model)]
    metrics: dict[str, Any] = task.accuracies(design) | {
        "epochs": settings.epochs,
        "train_time_s": seconds,
        "device": str(task.device),
        "phase_shifters_total": census(design).shifters_total,
        "zero_phase_share": sum(int((p == 0).sum()) for p in phases)
        / sum(p.numel() for p in phases),
        "training_samples": len(dataset.train),
        "columns": list(dataset.columns),
        "skipped_files": list(dataset.skipped),
    }
    metrics |= detector_efficiency(design, task)
    if context.teacher:
        path, teacher = context.teacher
        shutil.copy(path, context.folder)
        if "test_accuracy" in teacher:
            metrics["teacher_test_accuracy"] = teacher["test_accuracy"].item()
    return metrics
