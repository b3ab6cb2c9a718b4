"""Bring up five simulated chips that are further from their template than the bench assumes.

    python experiments/bench_errors.py RUN

RUN is an exported classifier. Bring-up is told nothing of any change.
"""

import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np

from hwflow.errors import HwflowError
from hwflow.lab.guard import guarded
from hwflow.lab.job import TrainingJob
from hwflow.lab.readings import take_readings
from hwflow.lab.simulated import BenchErrors, SimulatedBench
from hwflow.lab.stored_run import job_of

CHIPS = 5


def scaled(factor: float) -> BenchErrors:
    return BenchErrors(**{name: factor * size for name, size in asdict(BenchErrors()).items()})


class Stronger(SimulatedBench):
    """A chip whose heaters all give a tenth more phase than the template says."""

    def measure(self, volts: np.ndarray, port: int | None = None) -> np.ndarray:
        return super().measure(np.sqrt(1.1) * volts, port)


def brought_up(job: TrainingJob, simulated: SimulatedBench) -> tuple[float, float]:
    """The test accuracy, and the twin's error."""
    assert job.setup
    test = job.setup.dataset.test
    with guarded(simulated, job.limits) as bench:
        found = job.calibrated(take_readings(bench, job.plan()), bench)
        outputs = found.outputs(bench, test.samples)
    return job.setup.objective.score(outputs, test), found.twin.held_out_error


def row(job: TrainingJob, name: str, kind: type[SimulatedBench], errors: BenchErrors) -> str:
    results = []
    for chip in range(CHIPS):
        try:
            results.append(brought_up(job, kind.of_export(job.export, job.pdk, chip, errors)))
        except HwflowError as error:
            print(f"{name}: chip {chip} is refused. {error}", file=sys.stderr)
    if not results:
        return f"| {name} | 0 | | | |"
    accuracies, twin_errors = np.transpose(results)
    return (
        f"| {name} | {len(results)} | {accuracies.mean():.1%} | {accuracies.min():.1%} | "
        f"{twin_errors.min():.1%} to {twin_errors.max():.1%} |"
    )


if __name__ == "__main__":
    shared_job = job_of(Path(sys.argv[1]))
    print("| The chips | Brought up | Mean | Worst | The twin's error |\n|---|---|---|---|---|")
    for times in 0, 1, 3, 8:
        title = f"The bench's errors × {times}"
        print(row(shared_job, title, SimulatedBench, scaled(times)), flush=True)
    print(row(shared_job, "All heaters 10% stronger", Stronger, BenchErrors()))
