"""Time a made circuit with a phase for each sample, forward and backward, beside the reference."""

import numpy as np
import torch
from _release import Goal
from _timing import describe, fastest, print_row

from hwflow.design.clements import clements_mesh
from hwflow.design.response import DeviceResponse
from hwflow.design.variation import no_errors
from hwflow.nn.mesh.reference import transmit
from hwflow.nn.mesh.sample_sweep import Optics, SampleSweep

CASES = ((8, 64), (8, 512), (32, 64), (32, 512))
"""Ports and samples."""
RESPONSE = DeviceResponse.lossy(0.1, 0.1)


def compare(ports: int, samples: int) -> None:
    """Both give the outputs, and gradients for each sample's phases, the leads and the splits."""
    circuit, rng = clements_mesh(ports), np.random.default_rng(0)
    errors, sweep = no_errors(circuit), SampleSweep.of(circuit)
    errors.lead_rad[:] = rng.normal(size=errors.lead_rad.shape)
    errors.split[:] = rng.normal(0, 0.02, errors.split.shape)
    phase_rad = rng.uniform(0, 2 * np.pi, (samples, len(circuit))).astype(np.float32)
    entering = rng.normal(size=(samples, ports)).astype(np.complex64)
    weights = rng.normal(size=(samples, ports)).astype(np.float32)

    def reference() -> list[torch.Tensor]:
        free = errors.map(lambda values: torch.tensor(values).float().requires_grad_())
        free_rad = torch.tensor(phase_rad, requires_grad=True)
        leaving = transmit(circuit, torch.from_numpy(entering), free_rad, RESPONSE, free)
        (leaving.real * torch.from_numpy(weights)).sum().backward()
        return [leaving, free_rad.grad]

    of_phases = sweep.of_phases.astype(np.float32)
    lead_rad = sweep.angles(np.zeros(len(circuit)), errors.lead_rad).astype(np.float32)[:, None]
    coupling_rad = sweep.coupling_rad(0.5 + errors.split[sweep.program.blocks])
    log_amplitude = sweep.log_amplitude(RESPONSE)

    def kernel() -> list[torch.Tensor]:
        optics = Optics(of_phases @ phase_rad.T + lead_rad, log_amplitude, coupling_rad)
        field = sweep.forward(optics, entering.T)
        by_angle = sweep.backward(optics, field, weights.T).angle_rad
        return [torch.from_numpy(part.T) for part in (sweep.leaving(field), of_phases.T @ by_angle)]

    own, plain = fastest(kernel, "cpu"), fastest(reference, "cpu")
    for tool, timing in ("hwflow", own), ("reference.transmit", plain):
        print_row(f"{ports:>5} {samples:>7}", tool, timing, own, timing.error(own.results), 1e-4)
    print(Goal(must=10).verdict(plain.time_s / own.time_s))


if __name__ == "__main__":
    print(describe("cpu"))
    print(f"ports samples {'tool':<22} time (ms)     ratio  peak (MB)  error")
    for case in CASES:
        compare(*case)
