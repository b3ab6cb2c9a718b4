"""Time every command as a whole process, on a small design and a large one.

python benchmarks/commands.py [small | large]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from _designs import LARGE, SMALL, WRITE_DIGIT, WRITE_LARGE_DIE, Cascade, write_unitary
from _release import Command, Python, Step, run

DESIGNS = {"small": SMALL, "large": LARGE}
MEASURE = """
import numpy
from hwflow.lab import SimulatedBench
volts = numpy.loadtxt("run/probe/plan.csv", delimiter=",", skiprows=1)[:, 1:]
numpy.savetxt("powers.csv", SimulatedBench("run").measure(volts), delimiter=",")
"""
COMMANDS = (
    "--help",
    "init quickstart copy.yaml",
    "devices generic",
    "train flow.yaml -o run",
    "prune run --set compile=null",
    "quantize run",
    "compile run --set compile.epochs=1",
    "controls run",
    "export-gds run --pdk large.yaml",
    "export-masks run",
    "verify run",
    "robustness run",
    "bench run --set bench.chips=1",
    "probe run",
    "calibrate run powers.csv",
    "report-power run",
    "report run",
    "predict run digit.png",
    "import unitary.npy -o imported",
    "sweep flow.yaml --vary train.learning_rate=0.01,0.02 --seeds 2 --until train -o sweep",
)


def time_commands(design: Cascade, folder: Path) -> None:
    (folder / "flow.yaml").write_text(design.flow)
    first_needs: dict[str, Step] = {
        "train": Command("train flow.yaml -o warm --set train.epochs=1"),  # Compiles the kernels.
        "export-gds": WRITE_LARGE_DIE,
        "calibrate": Python(MEASURE),
        "predict": WRITE_DIGIT,
        "import": write_unitary(design.side),
    }
    for line in COMMANDS:
        name = line.split()[0]
        if name in first_needs:
            run(first_needs[name], folder)
        print(f"{name:<14}{run(Command(line), folder)}", flush=True)


if __name__ == "__main__":
    for size in sys.argv[1:] or DESIGNS:
        print(f"{size:<14}{'CPU (s)':>8}{'wall':>8}{'MB':>7}")
        with TemporaryDirectory() as scratch:
            time_commands(DESIGNS[size], Path(scratch))
