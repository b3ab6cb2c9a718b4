"""Time the fit of a made mesh's twin, beside the same fit written in plain PyTorch.

Both see the same readings of one simulated chip, and are judged on the same new ones. Plain PyTorch
is Adam through the mesh, column by column. It is given the layout's crosstalk, and fits each
element's offset, leads, splits and efficiency, and each port's loss.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from _timing import describe
from scipy.stats import unitary_group
from torch.nn import Parameter

from hwflow.chip.built import build
from hwflow.design.circuit import weighted_sum
from hwflow.flow import import_file, run_step
from hwflow.lab import SimulatedBench
from hwflow.lab.exported import ExportedChip
from hwflow.lab.fitting import fit_twin
from hwflow.lab.plan import probing_plan
from hwflow.lab.readings import Plan, Readings, take_readings
from hwflow.lab.stored_run import job_of

PORTS = (8, 12)
STEPS, BATCH, RATE, FOUND_ERROR = (600, 1200, 2400), 64, 0.1, 0.1
"""As in hwflow's search, a descent that has not found the phases is followed by a longer one."""


def hwflow_twin(chip: ExportedChip, readings: Readings, new: Plan) -> np.ndarray:
    return fit_twin(chip, readings).powers_mw(chip, new)


class PlainTwin(torch.nn.Module):
    def __init__(self, chip: ExportedChip, mean_mw: float) -> None:
        super().__init__()
        self.chip, self.circuit = chip, chip.layers[0].circuit
        heat, count = build(chip.design, chip.pdk).heat, len(self.circuit)
        assert heat
        self.on_arms, self.on_leads = (
            torch.tensor(each).float() for each in heat.of_every_heater(0)
        )
        self.offset_rad, self.lead_rad = (
            Parameter(torch.zeros(count)),
            Parameter(torch.zeros(count, 2)),
        )
        self.split, self.efficiency = (
            Parameter(torch.zeros(count, 2)),
            Parameter(torch.zeros(count)),
        )
        self.crosstalk = Parameter(torch.ones(()))
        self.log_amplitude = Parameter(torch.full((2, self.circuit.wires), np.log(mean_mw) / 4))

    def forward(self, plan: Plan) -> torch.Tensor:
        """√mW as (rows, outputs)."""
        circuit, response = self.circuit, self.chip.response
        drive_rad = torch.tensor(self.chip.drive_rad(plan.volts)).float().T
        own_rad = torch.tensor(circuit.phase_rad).float()[:, None].repeat(1, len(plan))
        own_rad[circuit.has_heater] = drive_rad * (1 + self.efficiency[circuit.has_heater, None])
        heat_rad = self.crosstalk * drive_rad
        phasor = torch.exp(1j * (own_rad + self.offset_rad[:, None] + self.on_arms @ heat_rad))
        lead = torch.exp(1j * (self.lead_rad[..., None] + self.on_leads @ heat_rad))
        light = torch.diag(self.log_amplitude[0].exp())[:, plan.port].to(torch.complex64)
        for element, here in circuit.by_column():
            wires = [circuit.wire[here] + side for side in range(element.wires)]
            splits = [self.split[here, number, None] for number in range(element.couplers)]
            couplers = list(map(response.coupler_with, splits))
            matrix = element.matrix(phasor[here], couplers, response.crossing)
            entering = [light[wire] * lead[here, side] for side, wire in enumerate(wires)]
            for wire, row in zip(wires, matrix, strict=True):
                light[wire] = weighted_sum(row, entering)
        return light.abs().T * self.log_amplitude[1].exp()


def plain_twin(chip: ExportedChip, readings: Readings, new: Plan) -> np.ndarray:
    twin, rng = PlainTwin(chip, readings.powers_mw.sum(1).mean()), np.random.default_rng(0)
    phases, others = [twin.offset_rad, twin.lead_rad], [twin.split, twin.efficiency]
    others += [twin.crosstalk, twin.log_amplitude]
    adam = torch.optim.Adam([{"params": phases}, {"params": others}])
    for steps in STEPS:
        for step in range(steps):
            batch = readings[rng.integers(len(readings), size=BATCH)]
            for group, rate in zip(adam.param_groups, (RATE, RATE / 50), strict=True):
                group["lr"] = rate * min(1, 3 * (1 - step / steps))
            read = torch.tensor(batch.powers_mw).clamp(0).sqrt()
            adam.zero_grad()
            (squares := (twin(batch.plan) - read).square().sum()).backward()
            adam.step()
        if squares < FOUND_ERROR**2 * read.square().sum():
            break
    return twin(new).square().numpy(force=True)


def compare(ports: int, folder: Path) -> None:
    np.save(folder / "unitary.npy", unitary_group.rvs(ports, random_state=0))
    import_file(folder / "unitary.npy", run := folder / f"mesh{ports}")
    run_step(run, "export-gds")
    chip, bench = job_of(run).chip, SimulatedBench(run)
    readings = take_readings(bench, probing_plan(chip))
    new = take_readings(bench, probing_plan(chip, 500, seed=1))
    hwflow_twin(chip, readings, new.plan)  # This loads the kernels.
    read, times_s = np.sqrt(new.powers_mw.clip(0)), []
    for tool, fit in ("hwflow", hwflow_twin), ("plain PyTorch", plain_twin):
        started = time.process_time()
        guessed = np.sqrt(fit(chip, readings, new.plan).clip(0))
        times_s.append(time.process_time() - started)
        error = np.linalg.norm(guessed - read) / np.linalg.norm(read)
        print(
            f"{ports:>5} {len(readings):>8} {tool:<14} {times_s[-1]:>7.2f} "
            f"{times_s[-1] / times_s[0]:>6.1f} {error:>6.1%}",
            flush=True,
        )


if __name__ == "__main__":
    print(describe("cpu"))
    print(f"ports readings {'tool':<14} CPU (s)  ratio  error")
    with TemporaryDirectory() as scratch:
        for size in PORTS:
            compare(size, Path(scratch))
