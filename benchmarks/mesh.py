"""Time a Clements mesh's forward and backward pass beside per-column PyTorch and neurophox.

pip install --no-deps neurophox && pip install tensorflow-cpu
"""

import multiprocessing
import resource
import time
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from hwflow.design import decompose
from hwflow.design.circuit import Circuit, Kind
from hwflow.nn import ClementsMesh, Interferometer

CASES = ((256, 128), (8, 128), (33, 128), (500, 128), (256, 1), (256, 1000), (1024, 128))
"""Ports and batch."""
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


def measure(tool: str, ports: int, batch: int, device: str) -> tuple[float, float, float]:
    """The fastest pass in seconds, the process's peak MB, and the disagreement with hwflow."""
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
        results = [out, *torch.autograd.grad((out * weights).real.sum(), [field, *phases])]
        if device == "cuda":
            torch.cuda.synchronize()
        return results

    times_s: list[float] = []
    while len(times_s) < 3 or sum(times_s[1:]) < 2:
        started = time.perf_counter()
        results = both_ways(forward, phases)
        times_s.append(time.perf_counter() - started)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    compared = 2 if tool == "neurophox" else 3
    pairs = zip(results[:compared], both_ways(*hwflow(circuit, device))[:compared], strict=True)
    error = max(((theirs - ours).norm() / ours.norm()).item() for theirs, ours in pairs)
    return min(times_s), peak_mb, error


def main() -> None:
    peers = ["neurophox"] if find_spec("neurophox") and find_spec("tensorflow") else []
    print(f"Clements mesh, forward and backward, on {torch.get_num_threads()} threads")
    print("device ports batch tool       time (ms)  ÷ hwflow  peak (MB)  error")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for device in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]:
            for ports, batch in CASES:
                times_s = {}
                for tool in ("hwflow", "per-column", *peers * (device == "cpu" and ports < 1000)):
                    times_s[tool], peak_mb, error = fresh.apply(
                        measure, (tool, ports, batch, device)
                    )
                    print(
                        f"{device:<6} {ports:>5} {batch:>5} {tool:<10} {1e3 * times_s[tool]:>9.2f} "
                        f"{times_s[tool] / times_s['hwflow']:>9.1f} {peak_mb:>10.0f} {error:>6.0e}"
                    )
                    if not error < 1e-3:
                        raise SystemExit(f"{tool} and hwflow disagree.")


if __name__ == "__main__":
    main()
