"""Time a Clements mesh's forward and backward pass beside per-column PyTorch and neurophox.

pip install --no-deps neurophox && pip install tensorflow-cpu
"""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import torch
from _release import Goal
from _timing import Timing, apart, describe, devices, fastest, print_row
from torch import Tensor

from hwflow.design import decompose
from hwflow.design.circuit import Circuit
from hwflow.design.elements import Kind
from hwflow.nn import ClementsMesh, Interferometer

CASES = ((256, 128), (8, 128), (33, 128), (500, 128), (256, 1), (256, 1000), (1024, 128))
"""Ports and batch."""
GOAL = Goal(must=52, aim=80)
"""Against per-column PyTorch, for the first case on a CPU. The release reached 52."""
Model = tuple[Callable[[Tensor], Tensor], list[Tensor]]


def hwflow(circuit: Circuit, device: str) -> Model:
    mesh = Interferometer(circuit).to(device)
    return mesh, list(mesh.parameters())


def per_column(circuit: Circuit, device: str) -> Model:
    """Plain PyTorch: all columns' coefficients at once, then y = a·x + b·x[partner] for each."""
    ports, mzis = circuit.wires, np.flatnonzero(circuit.kind == Kind.MZI)
    phases = torch.tensor(circuit.phase_rad, dtype=torch.float32, device=device, requires_grad=True)
    phis = np.flatnonzero(circuit.kind == Kind.PHASE)[: len(mzis)]
    stage, top = np.unique(circuit.column[mzis], return_inverse=True)[1], circuit.wire[mzis]
    partners = np.tile(np.arange(ports), (stage.max() + 1, 1))
    partners[stage, top], partners[stage, top + 1] = top + 1, top
    mzis, phis, stage, top, partners = (
        torch.tensor(indices, dtype=torch.int64, device=device)
        for indices in (mzis, phis, stage, top, partners)
    )

    def forward(field: Tensor) -> Tensor:
        phasors = torch.polar(torch.ones_like(phases), phases)
        bar, cross, phi = (phasors[mzis] - 1) / 2, 0.5j * (phasors[mzis] + 1), phasors[phis]
        own, other = phasors.new_ones(partners.shape), phasors.new_zeros(partners.shape)
        own[stage, top], own[stage, top + 1] = bar * phi, -bar
        other[stage, top], other[stage, top + 1] = cross, cross * phi
        field = field.T
        for a, b, partner in zip(own[..., None], other[..., None], partners, strict=True):
            field = a * field + b * field.index_select(0, partner)
        return field.T * phasors[-ports:]

    return forward, [phases]


def neurophox(ports: int, device: str) -> Model:
    # It was written for a NumPy that still had these aliases.
    vars(np).update(complex=complex, int=int, float=float)
    from neurophox.torch import RMTorch

    mesh = RMTorch(ports).to(device)

    def forward(field: Tensor) -> Tensor:
        return torch.complex(*mesh(torch.stack([field.real, field.imag])))

    return forward, list(mesh.parameters())


def measure(device: str, tool: str, ports: int, batch: int, in_graph: bool) -> tuple[Timing, float]:
    """A tool's timing, and how far its fields and gradients are from hwflow's."""
    torch.manual_seed(0)
    field, weights = (torch.randn(batch, ports, dtype=torch.complex64).to(device) for _ in "fw")
    field.requires_grad_()
    if tool == "neurophox":
        # It has its own conventions, so hwflow is given the same unitary, not the same phases.
        forward, phases = neurophox(ports, device)
        matrix = forward(torch.eye(ports, device=device) + 0j).T.numpy(force=True).astype(complex)
        left, _, right = np.linalg.svd(matrix)
        circuit = decompose(left @ right)
    else:
        circuit = ClementsMesh(ports).circuit()
        forward, phases = {"hwflow": hwflow, "per-column": per_column}[tool](circuit, device)

    def both_ways(forward: Callable[[Tensor], Tensor], phases: list[Tensor]) -> list[Tensor]:
        out = forward(field)
        return [out, *torch.autograd.grad((out * weights).real.sum(), [field, *phases])]

    timing = fastest(lambda: both_ways(forward, phases), device, in_graph)
    ours = both_ways(*hwflow(circuit, device))[: 2 if tool == "neurophox" else 3]
    return timing, timing.error([each.numpy(force=True) for each in ours])


def main() -> None:
    has_peer = bool(find_spec("neurophox") and find_spec("tensorflow"))
    for device in devices():
        print(f"Clements mesh, forward and backward: {describe(device)}")
        print("ports batch tool                   time (ms)  ÷ hwflow  peak (MB)  error")
        for ports, batch in CASES:
            rows = [("hwflow", False), ("per-column", False)]
            if device == "cuda":
                rows = [("hwflow", True), *rows]
            elif has_peer and ports < 1000:
                rows.append(("neurophox", False))
            own = None
            for tool, in_graph in rows:
                timing, error = apart(device, measure, tool, ports, batch, in_graph)
                own, name = own or timing, tool + ", graph" * in_graph
                print_row(f"{ports:>5} {batch:>5}", name, timing, own, error, most=1e-3)
                if (device, tool, (ports, batch)) == ("cpu", "per-column", CASES[0]):
                    print(GOAL.verdict(timing.time_s / own.time_s))


if __name__ == "__main__":
    main()
