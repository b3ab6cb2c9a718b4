"""Bring up simulated chips, or a real one, with only what a lab has, and test them there."""

import logging
from collections.abc import Iterable
from statistics import fmean

from hwflow.data import Split
from hwflow.flow import optical_bench
from hwflow.flow.declarations import BenchContext
from hwflow.flow.results import Benched, BenchedChip
from hwflow.lab.guard import guarded
from hwflow.lab.job import BroughtUp, TrainingJob
from hwflow.lab.matrix_scores import matrix_scores
from hwflow.lab.readings import Bench, take_readings
from hwflow.lab.simulated import SimulatedBench

log = logging.getLogger(__name__)
_NOT_IN_A_CASCADE = (
    "The masks' errors of place, depth and tilt: the chip is fed by the design's own masks",
    "The camera's noise and pose",
)


def run(context: BenchContext) -> Benched:
    if not context.design.layers:
        return optical_bench.bench(context)
    job, driver = context.training_job(context.calibrate, lambda: context.setup), context.driver
    if driver:
        limits = job.limits  # A run with no wired chip is refused before any instrument is opened.
        with guarded(driver.bench(context.notebook.run), limits) as bench:
            found = context.notebook.bring_up(job, bench, driver.after_drift)
            chips = [_tested(context, job, 0, found, bench)]
    else:
        chips = [_rehearsed(context, job, number) for number in range(job.settings.chips)]
    accuracies = [chip.accuracy for chip in chips if chip.accuracy is not None]
    fidelities = [chip.fidelity for chip in chips if chip.fidelity is not None]
    return Benched(
        scored_by=context.setup.objective.scored_by if accuracies else None,
        bench_rms_error=_mean(chip.rms_error for chip in chips),
        driver=driver.name if driver else None,
        bench_accuracy=_mean(accuracies),
        worst_bench_accuracy=min(accuracies, default=None),
        bench_validation_accuracy=_mean(chip.validation_accuracy for chip in chips),
        bench_balanced_accuracy=_mean(chip.balanced_accuracy for chip in chips),
        bench_validation_balanced_accuracy=_mean(
            chip.validation_balanced_accuracy for chip in chips
        ),
        bench_fidelity=_mean(fidelities),
        worst_bench_fidelity=min(fidelities, default=None),
        unknown_port_phases=_unknown_port_phases(job) if fidelities else None,
        bench_power_mw=fmean(chip.mesh_power_mw + chip.encoder_power_mw for chip in chips),
        readings=max(chip.readings for chip in chips),
        chips=chips,
        not_included=list(_NOT_IN_A_CASCADE) if context.design.free_space else None,
    )


def _mean(figures: Iterable[float | None]) -> float | None:
    measured = [figure for figure in figures if figure is not None]
    return fmean(measured) if measured else None


def _unknown_port_phases(job: TrainingJob) -> int:
    return sum(len(layer.inputs) + len(layer.outputs) - 1 for layer in job.chip.layers)


def _rehearsed(context: BenchContext, job: TrainingJob, number: int) -> BenchedChip:
    log.info("bench: simulated chip %d of %d", number + 1, job.settings.chips)
    limits = job.limits
    simulated = SimulatedBench.of_export(job.export, job.pdk, number)
    with guarded(simulated, limits) as bench:
        found = job.calibrated(take_readings(bench, job.plan()), bench)
        return _tested(context, job, number, found, bench, simulated)


def _tested(
    context: BenchContext,
    job: TrainingJob,
    number: int,
    found: BroughtUp,
    bench: Bench,
    simulated: SimulatedBench | None = None,
) -> BenchedChip:
    (folder := context.folder / f"chip-{number}").mkdir()
    job.save(found, folder)
    test, validation, scores = {}, {}, None
    if job.chip.has_encoders:
        test = _figures(context, found, bench, context.dataset.test)
        if simulated:
            validation = _figures(context, found, bench, context.dataset.validation)
    else:
        scores = matrix_scores(found, job.aims, bench, simulated)
    return BenchedChip(
        chip=number,
        accuracy=test.get("accuracy"),
        balanced_accuracy=test.get("balanced_accuracy"),
        validation_accuracy=validation.get("accuracy"),
        validation_balanced_accuracy=validation.get("balanced_accuracy"),
        rms_error=test.get("rms_error"),
        fidelity=scores.fidelity if scores else None,
        amplitude_fidelity=scores.amplitude_fidelity if scores else None,
        twin_error=found.twin.held_out_error,
        mesh_power_mw=found.calibration.mesh_power_mw(job.chip),
        encoder_power_mw=found.calibration.encoder_power_mw(job.chip),
        readings=found.readings,
        dead_heaters=found.dead_heaters,
        dark_ports=found.dark_ports,
    )


def _figures(
    context: BenchContext, found: BroughtUp, bench: Bench, split: Split
) -> dict[str, float]:
    """Those of the chip's readings, with any target's score as `accuracy`."""
    objective = context.setup.objective
    figures = objective.figures(found.outputs(bench, split.samples), split)
    return figures | {"accuracy": figures[objective.score_name]}
