"""The Triton kernel as a differentiable torch function."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
import triton
from torch import Tensor
from torch.autograd.function import once_differentiable

from hwflow.nn.gpu_complex import words
from hwflow.nn.mesh import gpu_kernel
from hwflow.nn.mesh.program import Program, levels
from hwflow.nn.phases import Phases, joined

_MAX_WARPS = 16
# How many cells a thread can fetch ahead before it runs out of registers.
_CELLS_AHEAD = 8


@dataclass(frozen=True)
class _Wiring:
    """A program as cells on the device. Level 0 holds each row's first segment."""

    wires: Tensor
    ports: Tensor
    """(2, rows) each row's input and output, or -1."""
    slots: Tensor
    addends: Tensor
    """(2, phases) where the two parts of each phase's gradient lie among the kernel's sums."""
    sizes: tuple[int, int, int]
    options: dict[str, int]


_WIRINGS: WeakKeyDictionary[Program, _Wiring] = WeakKeyDictionary()


class GpuSweep:
    """As CpuSweep, on `device`."""

    def __init__(
        self,
        device: torch.device,
        program: Program,
        groups: list[Phases],
        slots: np.ndarray,
        fixed_angles: np.ndarray,
        amplitudes: np.ndarray,
        couplers: np.ndarray,
    ) -> None:
        if program not in _WIRINGS:
            _WIRINGS[program] = _wiring(program, slots, device)
        self.device, self.groups, self.wiring = device, groups, _WIRINGS[program]
        # In double precision, phases that share a slot add up alike in any order.
        self.fixed_angles = torch.tensor(fixed_angles, dtype=torch.float64, device=device)
        self.optics = [torch.tensor(each, device=device) for each in (amplitudes, couplers)]

    def __call__(self, fields: Tensor) -> Tensor:
        on_device = (each.to(self.device) for each in (fields, *joined(self.groups)))
        return _Node.apply(*on_device, self).to(fields.device)


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, fields: Tensor, phases: Tensor, mask: Tensor, sweep: GpuSweep) -> Tensor:
        wiring, (amplitudes, couplers) = sweep.wiring, sweep.optics
        angles = sweep.fixed_angles.index_add(0, wiring.slots, (phases * mask).double())
        (depth, _, outputs), rows = wiring.sizes, wiring.options["ROWS"]
        cells = amplitudes.new_empty(depth, gpu_kernel.PLANES.value, rows)
        count = couplers.shape[1]
        gpu_kernel.build[depth,](cells, wiring.wires, angles, amplitudes, couplers, count, rows)
        out, final = fields.new_zeros(len(fields), outputs), fields.new_empty(len(fields), rows)
        shared = (words(final), cells, wiring.wires, wiring.ports, *wiring.sizes)
        gpu_kernel.sweep[len(fields),](words(fields), words(out), *shared, **wiring.options)
        ctx.saved = (wiring, shared, mask)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        wiring, shared, mask = ctx.saved
        depth, inputs, _ = wiring.sizes
        field_grad = out_grad.new_zeros(len(out_grad), inputs)
        sums = out_grad.new_zeros(depth * 2 * wiring.options["ROWS"], dtype=torch.float64)
        gpu_kernel.unsweep[len(out_grad),](
            words(out_grad), words(field_grad), sums, *shared, **wiring.options
        )
        return field_grad, sums[wiring.addends].sum(0, dtype=torch.float32) * mask, None, None


def _wiring(program: Program, slots: np.ndarray, device: torch.device) -> _Wiring:
    pairs, count, used = program.links[:, :2], len(program.links), len(program.last_slot)
    rows = max(32, triton.next_power_of_2(used))
    warps = min(rows // 32, _MAX_WARPS)
    group = max(1, _CELLS_AHEAD * 32 * warps // rows)
    level, block = levels(pairs), np.arange(count)
    depth = group * triton.cdiv(int(level.max(initial=0)) + 1, group)

    wires = np.full((depth, gpu_kernel.WIRES.value, rows), -1)
    wires[:, 0], wires[0, 2, :used] = np.arange(rows), 3 * count + np.arange(used)
    # Level 0 has no θ, so the sum at `rows` stays zero.
    addends = np.full((2, program.slots), rows)
    addends[0, 3 * count : -1] = np.arange(used)
    for side, (row, partner) in enumerate([pairs.T, pairs.T[::-1]]):
        slot, cell = (1 + side) * count + block, 2 * rows * level + row
        wires[level, :, row] = np.column_stack([partner, block, slot, np.full(count, side)])
        addends[0, slot], addends[side, block] = cell, cell + rows
    ports = np.full((2, rows), -1)
    for table, connected in zip(ports, (program.input_rows, program.output_rows), strict=True):
        table[connected[connected >= 0]] = np.flatnonzero(connected >= 0)

    return _Wiring(
        wires=torch.tensor(wires, dtype=torch.int32, device=device),
        ports=torch.tensor(ports, dtype=torch.int32, device=device),
        slots=torch.tensor(slots, dtype=torch.int64, device=device),
        addends=torch.tensor(addends[:, slots], device=device),
        sizes=(depth, len(program.input_rows), len(program.output_rows)),
        options={"ROWS": rows, "GROUP": group, "num_warps": warps},
    )
