"""Time every command as a whole process, on a design and on one ten times larger."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = {"small": (24, 12, 40), "large": (76, 55, 400)}
"""Pixels along the side of a mask, the width of the hidden layer, and the heater budget."""


def flow(side: int, hidden: int, heaters: int) -> dict:
    """A cascade on the digits: mask pixels, shifters and surviving heaters all grow tenfold."""
    optics = {"size": side, "layers": 2, "spacing_um": 4000, "binning": side // 4}
    return {
        "process": "etched-silica",
        "model": {"kind": "cascade", "optics": optics, "mesh": {"hidden": [hidden]}},
        "train": {"epochs": 5},
        "prune": {"budget": {"heaters": heaters}, "rounds": 4, "epochs": 1},
        "quantize": {"epochs": 1},
        "compile": {"epochs": 1},
        "robustness": {"trials": 20, "samples": 100, "chips": 1, "masks": {"trials": 2}},
        "calibrate": {"epochs": 2},
    }


COMMANDS = (
    "--help",
    "init quickstart copy.yaml",
    "train flow.yaml -o run",
    "prune run --remove-ps --set compile=null",
    "quantize run",
    "compile run --set compile.epochs=1",
    "export-gds run",
    "export-masks run",
    "verify run",
    "robustness run",
    "calibrate run run/robustness/example-offsets.csv",
    "report-power run",
    "report run",
    "predict run digit.png",
    "import unitary.npy -o imported",
)


# A child's peak memory starts from its parent's, so this process must never import NumPy itself.
WRITE_INPUTS = """
import sys, numpy, PIL.Image, scipy.stats
numpy.save("unitary.npy", scipy.stats.unitary_group.rvs(int(sys.argv[1]), random_state=0))
PIL.Image.linear_gradient("L").save("digit.png")
"""


def timed(command: str, folder: Path) -> tuple[float, float, float]:
    """Wall and processor time in seconds, and peak memory in MB."""
    started = time.perf_counter()
    with (folder / "log").open("w") as log:
        arguments = [sys.executable, "-m", "hwflow", *command.split()]
        process = subprocess.Popen(arguments, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"hwflow {command} failed:\n{(folder / 'log').read_text()}")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    print(f"{'command':<14}" + "".join(f"{name + ' (s)':>11}{'CPU':>7}{'MB':>6}" for name in SIZES))
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, name) for name in SIZES]
        for folder, size in zip(folders, SIZES.values(), strict=True):
            folder.mkdir()
            (folder / "flow.yaml").write_text(json.dumps(flow(*size)))
            subprocess.run(
                [sys.executable, "-c", WRITE_INPUTS, str(size[0])], cwd=folder, check=True
            )
            timed("train flow.yaml -o warm --set train.epochs=1", folder)  # Compiles the kernels.
        for command in COMMANDS:
            cells = [
                "{:>11.2f}{:>7.2f}{:>6.0f}".format(*timed(command, folder)) for folder in folders
            ]
            print(f"{command.split()[0]:<14}" + "".join(cells), flush=True)


if __name__ == "__main__":
    main()
