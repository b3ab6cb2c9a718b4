"""The Triton kernel as a differentiable torch function."""

import math
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hwflow.nn.mesh import gpu_kernel
from hwflow.nn.mesh.gpu_kernel import BLOCKS, SAMPLES
from hwflow.nn.mesh.program import Program, levels


@dataclass(frozen=True)
class _Wiring:
    """A program on the device. Ports that are not connected use one spare row."""

    links: Tensor
    order: Tensor
    starts: Tensor
    input_rows: Tensor
    output_rows: Tensor


_WIRINGS: WeakKeyDictionary[Program, _Wiring] = WeakKeyDictionary()


class GpuSweep(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        fields: Tensor,
        angles: Tensor,
        program: Program,
        amplitudes: Tensor,
        couplers: Tensor,
    ) -> Tensor:
        wiring, count = _wiring(program, fields.device), len(program.links)
        phasors = torch.stack([angles.cos(), angles.sin()]) * amplitudes
        launch = torch.complex(*phasors[:, 3 * count + wiring.input_rows])
        state = _rows(fields * launch, wiring.input_rows, program)
        blocks = (wiring.links, wiring.order, wiring.starts, phasors, couplers)
        arguments = (*blocks, len(wiring.starts) - 1, count, program.slots, len(fields))
        grid = (math.ceil(len(fields) / SAMPLES),)
        if count and len(fields):
            gpu_kernel.sweep[grid](state, *arguments, SAMPLES, BLOCKS)
        ctx.saved = (program, wiring, launch, state, arguments, grid)
        return _ports(state, wiring.output_rows)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        program, wiring, launch, final, arguments, grid = ctx.saved
        state, grad = final.clone(), _rows(out_grad, wiring.output_rows, program)
        slot_grad, count = state.new_zeros(program.slots), len(program.links)
        if count and len(out_grad):
            gpu_kernel.unsweep[grid](state, grad, slot_grad, *arguments, SAMPLES, BLOCKS)
        slot_grad[3 * count :] = (grad[:, 1] * state[:, 0] - grad[:, 0] * state[:, 1]).sum(1)
        return _ports(grad, wiring.input_rows) * launch.conj(), slot_grad, None, None, None


def _rows(fields: Tensor, rows: Tensor, program: Program) -> Tensor:
    """Complex (batch, ports) as a field, whose spare row is dark."""
    state = fields.real.new_zeros(len(program.last_slot) + 1, 2, len(fields))
    state[rows] = torch.view_as_real(fields.resolve_conj()).permute(1, 2, 0)
    state[-1] = 0
    return state


def _ports(state: Tensor, rows: Tensor) -> Tensor:
    return torch.view_as_complex(state[rows].permute(2, 0, 1).contiguous())


def _wiring(program: Program, device: torch.device) -> _Wiring:
    if program not in _WIRINGS:
        spare = len(program.last_slot)
        level = levels(program.links[:, :2])
        order, sorted_levels = np.argsort(level, kind="stable"), np.sort(level)
        within = np.arange(len(order)) - np.searchsorted(sorted_levels, sorted_levels)
        starts = np.append(np.flatnonzero(within % BLOCKS == 0), len(order))
        ports = [
            np.where(rows < 0, spare, rows) for rows in (program.input_rows, program.output_rows)
        ]
        arrays = (program.links, order, starts, *ports)
        _WIRINGS[program] = _Wiring(
            *(torch.tensor(a, dtype=torch.int32, device=device) for a in arrays)
        )
    return _WIRINGS[program]
