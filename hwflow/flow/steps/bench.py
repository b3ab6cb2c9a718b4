"""Bring up simulated chips, or a real one, with only what a lab has, and test them there."""

import logging
from statistics import fmean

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
    validated = [chip.validation_accuracy for chip in chips if chip.validation_accuracy is not None]
    fidelities = [chip.fidelity for chip in chips if chip.fidelity is not None]
    errors = [chip.rms_error for chip in chips if chip.rms_error is not None]
    return Benched(
        scored_by=context.setup.objective.scored_by if accuracies else None,
        bench_rms_error=fmean(errors) if errors else None,
        driver=driver.name if driver else None,
        bench_accuracy=fmean(accuracies) if accuracies else None,
        worst_bench_accuracy=min(accuracies, default=None),
        bench_validation_accuracy=fmean(validated) if validated else None,
        bench_fidelity=fmean(fidelities) if fidelities else None,
        worst_bench_fidelity=min(fidelities, default=None),
        unknown_port_phases=_unknown_port_phases(job) if fidelities else None,
        bench_power_mw=fmean(chip.mesh_power_mw + chip.encoder_power_mw for chip in chips),
        readings=max(chip.readings for chip in chips),
        chips=chips,
        not_included=list(_NOT_IN_A_CASCADE) if context.design.free_space else None,
    )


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
    accuracy = validation_accuracy = rms_error = fidelity = amplitude_fidelity = None
    if job.chip.has_encoders:
        data, objective = context.dataset, context.setup.objective
        figures = objective.figures(found.outputs(bench, data.test.samples), data.test)
        accuracy, rms_error = figures[objective.score_name], figures.get("rms_error")
        if simulated:
            outputs = found.outputs(bench, data.validation.samples)
            validation_accuracy = objective.score(outputs, data.validation)
    else:
        fidelity, amplitude_fidelity = matrix_scores(found, job.aims, bench, simulated)
    return BenchedChip(
        chip=number,
        accuracy=accuracy,
        validation_accuracy=validation_accuracy,
        rms_error=rms_error,
        fidelity=fidelity,
        amplitude_fidelity=amplitude_fidelity,
        twin_error=found.twin.held_out_error,
        mesh_power_mw=found.calibration.mesh_power_mw(job.chip),
        encoder_power_mw=found.calibration.encoder_power_mw(job.chip),
        readings=found.readings,
        dead_heaters=found.dead_heaters,
        dark_ports=found.dark_ports,
    )
