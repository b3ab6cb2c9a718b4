"""Bring an imported unitary up on five simulated chips, then set 100 others on each.

python experiments/unitaries.py [PORTS]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import unitary_group

from hwflow.flow import import_file, run_step
from hwflow.lab import CalibratedMesh, SimulatedBench
from hwflow.lab.port_phases import best_port_phases, fidelity_but_for_ports
from hwflow.verify.chip.transfer import fidelity

OTHERS = 100


def row(run: Path, chip: dict, imported: np.ndarray, others: np.ndarray) -> str:
    bench = SimulatedBench(run, chip["chip"])
    mesh = CalibratedMesh(run, run / "bench" / f"chip-{chip['chip']}")
    started = time.process_time()
    settings = [mesh.setting_for(other) for other in others]
    each_s = (time.process_time() - started) / len(others)
    made = [bench.true_matrix(setting.volts) for setting in settings]
    scores = list(map(fidelity_but_for_ports, others, made))

    # A lab with an interferometer would trim the ports once, on the imported matrix.
    first = bench.true_matrix(mesh.setting_for(imported).volts)
    outputs_rad, inputs_rad = best_port_phases(imported, first)
    trimmed = list(map(fidelity, others, made * np.exp(1j * (outputs_rad[:, None] + inputs_rad))))
    return (
        f"| {chip['chip']} | {chip['fidelity']:.4f} | {np.mean(scores):.4f}, {min(scores):.4f} | "
        f"{np.mean(trimmed):.4f}, {min(trimmed):.4f} | {1000 * each_s:.0f} ms |"
    )


if __name__ == "__main__":
    ports = int(sys.argv[1]) if sys.argv[1:] else 8
    unitaries = unitary_group.rvs(ports, size=1 + OTHERS, random_state=0)
    with TemporaryDirectory() as scratch:
        np.save(file := Path(scratch, "unitary.npy"), unitaries[0])
        import_file(file, folder := Path(scratch, "run"))
        run_step(folder, "export-gds")
        benched = run_step(folder, "bench")
        print(f"{benched['readings']:,} readings, {benched['bench_power_mw']:,.0f} mW")
        print("| Chip | Imported | Others: mean, worst | Ports trimmed once | Time to set one |")
        print("|---|---|---|---|---|")
        for each in benched["chips"]:
            print(row(folder, each, unitaries[0], unitaries[1:]), flush=True)
