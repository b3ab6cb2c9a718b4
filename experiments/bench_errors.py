"""Bring up five simulated chips with the bench's assumed errors at several sizes.

    python experiments/bench_errors.py RUN [SCALE ...]

RUN is an exported classifier. The template's own `variation` stays as it is.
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

CHIPS, SCALES = 5, (0.5, 1, 2, 4, 8)


def brought_up(job: TrainingJob, simulated: SimulatedBench) -> tuple[float, float]:
    """The test accuracy, and the twin's error."""
    assert job.setup
    test = job.setup.dataset.test
    with guarded(simulated, job.limits) as bench:
        found = job.calibrated(take_readings(bench, job.plan()), bench)
        outputs = found.outputs(bench, test.samples)
    return job.setup.objective.score(outputs, test), found.twin.held_out_error


def row(run: Path, job: TrainingJob, scale: float) -> str:
    errors = BenchErrors(**{name: scale * size for name, size in asdict(BenchErrors()).items()})
    results = []
    for chip in range(CHIPS):
        try:
            results.append(brought_up(job, SimulatedBench(run, chip, errors)))
        except HwflowError as error:
            print(f"Chip {chip} at {scale:g}× is refused: {error}", file=sys.stderr)
    if not results:
        return f"| {scale:g}× | 0 | – | – | – |"
    accuracies, twin_errors = np.transpose(results)
    return (
        f"| {scale:g}× | {len(results)} | {100 * accuracies.mean():.1f} ± {accuracies.std():.1%} | "
        f"{accuracies.min():.1%} | {100 * twin_errors.min():.1f}–{twin_errors.max():.1%} |"
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    shared_job = job_of(folder)
    print("| Errors | Chips brought up | Accuracy | Worst | Twin's error |\n|---|---|---|---|---|")
    for size in map(float, sys.argv[2:] or SCALES):
        print(row(folder, shared_job, size), flush=True)
