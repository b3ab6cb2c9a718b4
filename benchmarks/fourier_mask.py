"""Time the camera's frames behind a Fourier-plane mask, and a training step, beside plain PyTorch.

Plain PyTorch holds the whole Fourier plane: it pads the input to the mask's size, or to the next
that suits an FFT, and takes one for each lens. It is given the transfer function of hwflow's mask,
so both get the same frames. In training, it takes the gradient for the whole mask, where hwflow
trains the kernels alone.
"""

import itertools

import numpy as np
import torch
from _timing import Timing, apart, describe, devices, fastest
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from hwflow.config.optics import Optics
from hwflow.config.process import load_process
from hwflow.design.fourier import FourierLayout
from hwflow.design.free_space import FreeSpace, initial_free_space
from hwflow.nn.fourier import FourierPassage
from hwflow.nn.kernels import KernelNet, with_random_kernels
from hwflow.nn.relief import ReliefNet
from hwflow.nn.transducers import illuminate

CASES = ((120, 32, 8), (8, 16, 64), (24, 28, 16), (48, 64, 4))
"""Kernels, the side of an image, and the batch."""
BINNING = 4


def design(kernels: int, side: int) -> FreeSpace:
    optics = Optics(
        convolution={"kernels": kernels, "kernel_size": 9}, binning=BINNING, initial_phase_rad=10
    )
    rng = np.random.default_rng(0)
    return initial_free_space(optics, load_process("etched-silica"), (side, side), 10, rng)


def transfer_function(stack: FreeSpace, device: str) -> Tensor:
    passage = FourierPassage(stack, oversample=1)
    spread = passage.spread(passage.screens(torch.tensor(stack.heights_rad).float()))[0, 0]
    return torch.fft.fft2(spread, [next_fast_len(stack.optics.shape[0], real=True)] * 2).to(device)


def whole_plane(images: Tensor, mask: Tensor, stack: FreeSpace) -> Tensor:
    window = slice(FourierLayout(stack.optics).window_px)
    waves = torch.fft.ifft2(illuminate(images, stack.optics), mask.shape, norm="forward")
    field = torch.fft.ifft2(waves * mask)[:, None, window, window]
    power = field.real.square() + field.imag.square()
    return functional.avg_pool2d(power, BINNING, divisor_override=1).flatten(1)


def measure(
    device: str, tool: str, is_training: bool, kernels: int, side: int, batch: int
) -> Timing:
    torch.manual_seed(0)
    stack, images = design(kernels, side), torch.rand(batch, side, side)
    if tool == "hwflow" and is_training:
        stack = with_random_kernels(stack, images.numpy(), np.random.default_rng(0))
    images = images.to(device)
    if tool != "hwflow":
        mask = transfer_function(stack, device).requires_grad_(is_training)
        frames, trained = lambda: whole_plane(images, mask, stack), mask
    elif is_training:
        model = KernelNet(stack).to(device)
        frames, trained = lambda: model.power(images), model.taps.value
    else:
        relief = ReliefNet(stack, oversample=1).to(device)
        return fastest(lambda: [relief.power(images)], device)
    if not is_training:
        return fastest(lambda: [frames()], device)
    return fastest(lambda: list(torch.autograd.grad(frames().sum(), trained)), device)


def main() -> None:
    for device in devices():
        print(f"One mask between two lenses: {describe(device)}")
        print("work     kernels image batch  hwflow (ms)  whole plane ÷ hwflow  peaks (MB)")
        for work, case in itertools.product(("frames", "training"), CASES):
            own, plain = (
                apart(device, measure, tool, work == "training", *case)
                for tool in ("hwflow", "whole plane")
            )
            print(
                f"{work:<8} {case[0]:>7} {case[1]:>5} {case[2]:>5} {1e3 * own.time_s:>12.2f} "
                f"{plain.time_s / own.time_s:>21.1f} {own.peak_mb:>6.0f}, {plain.peak_mb:.0f}",
                flush=True,
            )
            # The two gradients are of different parameters, so only frames can be compared.
            if work == "frames" and not plain.error(own.results) < 1e-3:
                raise SystemExit("Plain PyTorch and hwflow disagree.")


if __name__ == "__main__":
    main()
