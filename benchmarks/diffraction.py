"""Time a diffractive forward and backward pass beside its peers, where they are installed.

pip install --no-deps torchoptics lightridge
"""

import contextlib
import io
import multiprocessing
import resource
import time
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hwflow.design.propagation import kernel_spectrum
from hwflow.nn import DiffractiveStack

LAYERS, WAVELENGTH_UM, PITCH_UM, GAP_UM = 5, 0.532, 0.266, 21.28
CASES = ((100, 64), (28, 64), (127, 64), (512, 8), (100, 1), (100, 1000))
"""The side of the grid and the batch."""
Model = tuple[Callable[[Tensor], Tensor], list[Tensor]]


def hwflow(side: int) -> Model:
    stack = DiffractiveStack(side, LAYERS, WAVELENGTH_UM, PITCH_UM, GAP_UM)
    return stack, list(stack.parameters())


def torchoptics(side: int) -> Model:
    """Direct integration in single precision. Its angular spectrum is inexact at this geometry."""
    import torchoptics as peer

    peer.set_default_dtype(torch.float32)

    def gap(data: Tensor) -> Tensor:
        field = peer.Field(data, wavelength=WAVELENGTH_UM, spacing=PITCH_UM)
        return field.propagate_to_z(GAP_UM, propagation_method="DIM").data

    return _stack_of(gap, side)


def lightridge(side: int) -> Model:
    """Its Sommerfeld kernel, with the least padding that keeps light from wrapping round."""
    from lightridge.layers import DiffractLayer_Raw

    metres = {"wavelength": WAVELENGTH_UM, "pixel_size": PITCH_UM, "distance": GAP_UM}
    metres = {name: value * 1e-6 for name, value in metres.items()}
    # It centres its kernel rightly on even grids only.
    half = -(-side // 2)
    with contextlib.redirect_stdout(io.StringIO()):
        layer = DiffractLayer_Raw(
            size=2 * half, pad=half, approx="Sommerfeld", phase_mod=False, **metres
        )
    if side % 2:
        return _stack_of(lambda x: layer(functional.pad(x, (0, 1, 0, 1)))[:, :-1, :-1], side)
    return _stack_of(layer, side)


def cached_fft(side: int) -> Model:
    """Plain PyTorch with the exact kernel's spectrum computed once."""
    exact = kernel_spectrum((side, side), WAVELENGTH_UM, PITCH_UM, ((GAP_UM, 1.0),))
    spectrum = torch.tensor(exact, dtype=torch.complex64)
    fft = torch.fft
    return _stack_of(
        lambda x: fft.ifft2(fft.fft2(x, exact.shape) * spectrum)[:, :side, :side], side
    )


def _stack_of(gap: Callable[[Tensor], Tensor], side: int) -> Model:
    phases = [torch.zeros(side, side, requires_grad=True) for _ in range(LAYERS)]

    def forward(field: Tensor) -> Tensor:
        for phase in phases:
            field = gap(field) * torch.exp(1j * phase)
        return gap(field)

    return forward, phases


def measure(tool: Callable[[int], Model], side: int, batch: int) -> tuple[float, float, np.ndarray]:
    """The fastest pass in seconds, the process's peak memory in MB, and the phases' gradients."""
    forward, phases = tool(side)
    torch.manual_seed(0)
    for phase in phases:
        phase.data.uniform_(0, 2 * torch.pi)
    field, weights = torch.rand(batch, side, side) + 0j, torch.randn(side, side, 2)
    times_s: list[float] = []
    while len(times_s) < 3 or sum(times_s[1:]) < 2:
        started = time.perf_counter()
        loss = (torch.view_as_real(forward(field)) * weights).sum()
        gradients = torch.autograd.grad(loss, phases)
        times_s.append(time.perf_counter() - started)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return min(times_s), peak_mb, torch.stack(gradients).numpy()


def main() -> None:
    peers = [peer for peer in (torchoptics, lightridge) if find_spec(peer.__name__)]
    print(f"{LAYERS} layers at the OD²NN paper's geometry, on {torch.get_num_threads()} threads")
    print("grid batch tool         time (ms)  ÷ hwflow  peak (MB)  gradient error")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for side, batch in CASES:
            results = {}
            for tool in (hwflow, *peers, cached_fft):
                time_s, peak_mb, gradient = results[tool] = fresh.apply(
                    measure, (tool, side, batch)
                )
                own_s, _, own_gradient = results[hwflow]
                error = np.linalg.norm(gradient - own_gradient) / np.linalg.norm(own_gradient)
                print(
                    f"{side:>4} {batch:>5} {tool.__name__:<12} {1e3 * time_s:>9.1f} "
                    f"{time_s / own_s:>9.1f} {peak_mb:>10.0f} {error:>15.0e}"
                )
                if error > 5e-3:
                    raise SystemExit(f"{tool.__name__} and hwflow disagree.")


if __name__ == "__main__":
    main()
