"""The numba kernel as a differentiable torch function."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hwflow.nn.mesh import cpu_kernel
from hwflow.nn.mesh.lanes import LANES
from hwflow.nn.mesh.program import Program
from hwflow.nn.threads import share_threads


class CpuSweep(torch.autograd.Function):
    """Complex64 (batch, inputs) through a program, with one angle and amplitude a slot."""

    @staticmethod
    def forward(
        ctx: Any,
        fields: Tensor,
        angles: Tensor,
        program: Program,
        amplitudes: Tensor,
        couplers: Tensor,
    ) -> Tensor:
        real, imag = (angles.cos() * amplitudes).numpy(), (angles.sin() * amplitudes).numpy()
        blocks = np.empty((8, len(program.links)), np.float32)
        cpu_kernel.build_blocks(real, imag, couplers.numpy(), blocks)
        first = 3 * len(program.links) + program.input_rows
        launch = real[first] + 1j * imag[first]
        tiles = _tiles(len(fields), len(program.last_slot))
        out = np.zeros((len(fields), len(program.output_rows)), np.complex64)
        wiring = (program.input_rows, program.output_rows, program.links, blocks)
        cpu_kernel.sweep(
            np.multiply(_array(fields), launch, order="C"), *wiring, tiles.numpy(), out
        )
        ctx.saved = (program, wiring, couplers.numpy(), launch, tiles)
        return torch.from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        program, (inputs, outputs, links, blocks), couplers, launch, tiles = ctx.saved
        field_grad = np.zeros((len(out_grad), len(launch)), np.complex64)
        slot_grad = torch.zeros(len(tiles), program.slots)
        cpu_kernel.unsweep(
            _array(out_grad),
            inputs,
            outputs,
            links,
            blocks,
            couplers,
            program.last_slot,
            tiles.clone().numpy(),
            torch.zeros_like(tiles).numpy(),
            field_grad,
            slot_grad.numpy(),
        )
        return torch.from_numpy(field_grad * launch.conj()), slot_grad.sum(0), None, None, None


def _array(values: Tensor) -> np.ndarray:
    return np.ascontiguousarray(values.numpy(force=True))


def _tiles(batch: int, rows: int) -> Tensor:
    """Zeroed tiles that share the batch evenly among the threads."""
    threads = share_threads()
    count = threads * max(1, math.ceil(batch / (threads * cpu_kernel.MAX_TILE_WIDTH)))
    width = LANES * max(1, math.ceil(batch / (count * LANES)))
    return torch.zeros(math.ceil(batch / width), rows, 2, width, dtype=torch.float32)
