"""Time a diffractive forward and backward pass beside its peers, where they are installed.

pip install --no-deps torchoptics lightridge
"""

import contextlib
import io
from collections.abc import Callable
from importlib.util import find_spec

import torch
from _release import Goal
from _timing import Timing, apart, describe, devices, fastest, print_row
from torch import Tensor
from torch.nn import functional

from hwflow.design.propagation import kernel_spectrum
from hwflow.nn import DiffractiveStack

LAYERS, WAVELENGTH_UM, PITCH_UM, GAP_UM = 5, 0.532, 0.266, 21.28
CASES = ((100, 64), (28, 64), (127, 64), (512, 8), (100, 1), (100, 1000))
"""The side of the grid and the batch."""
GOAL = Goal(must=4.9, aim=8)
"""Against the faster peer, for the first case on a CPU. The release reached 4.9."""
Model = tuple[Callable[[Tensor], Tensor], list[Tensor]]


def hwflow(side: int, device: str) -> Model:
    stack = DiffractiveStack(side, LAYERS, WAVELENGTH_UM, PITCH_UM, GAP_UM).to(device)
    return stack, list(stack.parameters())


def hwflow_half(side: int, device: str) -> Model:
    """As `hwflow train` runs it on a GPU."""
    stack, phases = hwflow(side, device)
    return torch.autocast(device)(stack), phases


def torchoptics(side: int, device: str) -> Model:
    """Direct integration in single precision. Its angular spectrum is inexact at this geometry."""
    import torchoptics as peer

    peer.set_default_dtype(torch.float32)

    def gap(data: Tensor) -> Tensor:
        field = peer.Field(data, wavelength=WAVELENGTH_UM, spacing=PITCH_UM).to(device)
        return field.propagate_to_z(GAP_UM, propagation_method="DIM").data

    return _stack_of(gap, side, device)


def lightridge(side: int, device: str) -> Model:
    """Its Sommerfeld kernel, with the least padding that keeps light from wrapping round."""
    from lightridge.layers import DiffractLayer_Raw

    metres = {"wavelength": WAVELENGTH_UM, "pixel_size": PITCH_UM, "distance": GAP_UM}
    metres = {name: value * 1e-6 for name, value in metres.items()}
    # It centres its kernel rightly on even grids only.
    half = -(-side // 2)
    with contextlib.redirect_stdout(io.StringIO()):
        layer = DiffractLayer_Raw(
            size=2 * half, pad=half, approx="Sommerfeld", phase_mod=False, **metres
        ).to(device)
    if side % 2:
        return _stack_of(
            lambda x: layer(functional.pad(x, (0, 1, 0, 1)))[:, :-1, :-1], side, device
        )
    return _stack_of(layer, side, device)


def cached_fft(side: int, device: str) -> Model:
    """Plain PyTorch with the exact kernel's spectrum computed once."""
    exact = kernel_spectrum((side, side), WAVELENGTH_UM, PITCH_UM, ((GAP_UM, 1.0),))
    spectrum = torch.tensor(exact, dtype=torch.complex64, device=device)
    fft = torch.fft
    return _stack_of(
        lambda x: fft.ifft2(fft.fft2(x, exact.shape) * spectrum)[:, :side, :side], side, device
    )


def _stack_of(gap: Callable[[Tensor], Tensor], side: int, device: str) -> Model:
    phases = [torch.zeros(side, side, device=device, requires_grad=True) for _ in range(LAYERS)]

    def forward(field: Tensor) -> Tensor:
        for phase in phases:
            field = gap(field) * torch.exp(1j * phase)
        return gap(field)

    return forward, phases


def measure(
    device: str, tool: Callable[[int, str], Model], side: int, batch: int, in_graph: bool
) -> Timing:
    """A tool's timing, with the phases' gradients as its results."""
    forward, phases = tool(side, device)
    torch.manual_seed(0)
    for phase in phases:
        phase.data.copy_(2 * torch.pi * torch.rand(side, side))
    field = (torch.rand(batch, side, side) + 0j).to(device)
    weights = torch.randn(side, side, 2).to(device)

    def both_ways() -> list[Tensor]:
        loss = (torch.view_as_real(forward(field)) * weights).sum()
        return [torch.stack(torch.autograd.grad(loss, phases))]

    return fastest(both_ways, device, in_graph)


def main() -> None:
    peers = [peer for peer in (torchoptics, lightridge) if find_spec(peer.__name__)]
    for device in devices():
        print(f"{LAYERS} layers at the OD²NN paper's geometry: {describe(device)}")
        print("grid batch tool                   time (ms)  ÷ hwflow  peak (MB)  error")
        rows = [(tool, False) for tool in (hwflow, *peers, cached_fft)]
        if device == "cuda":
            graphs = [(tool, True) for tool in (hwflow_half, hwflow, cached_fft)]
            rows = [*graphs, (hwflow_half, False), *rows]
        for side, batch in CASES:
            timings = {row: apart(device, measure, row[0], side, batch, row[1]) for row in rows}
            for (tool, in_graph), timing in timings.items():
                name = tool.__name__ + ", graph" * in_graph
                error = timing.error(timings[hwflow, False].results)
                print_row(f"{side:>4} {batch:>5}", name, timing, timings[rows[0]], error, most=5e-3)
            if peers and (device, (side, batch)) == ("cpu", CASES[0]):
                peer_s = min(timings[peer, False].time_s for peer in peers)
                print(GOAL.verdict(peer_s / timings[hwflow, False].time_s))


if __name__ == "__main__":
    main()
