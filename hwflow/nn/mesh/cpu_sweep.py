"""The numba kernel as a differentiable torch operation.

One call into torch costs as much as sweeping a small mesh, so all from the masks on is one node.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hwflow.nn.lanes import WIDTH
from hwflow.nn.mesh.cpu_block import IDEAL, block_constants
from hwflow.nn.mesh.cpu_kernel import Wiring, sweep, unsweep
from hwflow.nn.mesh.program import Program
from hwflow.nn.phases import Phases
from hwflow.nn.threads import as_array, share_threads

# Fewer blocks × samples than this are done before a second thread would have paid for its start.
_LEAST_SHARED_WORK = 64_000


class CpuSweep:
    """Complex64 (batch, inputs) through a program, with the phases of `groups` in their slots."""

    def __init__(
        self,
        program: Program,
        groups: list[Phases],
        slots: np.ndarray,
        fixed_angles: np.ndarray,
        amplitudes: np.ndarray,
        couplers: np.ndarray,
    ) -> None:
        self.groups = groups
        ends = accumulate((len(group.mask) for group in groups), initial=0)
        self.spans = [slice(*span) for span in pairwise(ends)]
        self.most_alone = max(WIDTH, _LEAST_SHARED_WORK // max(1, len(program.links)))
        constants = block_constants(amplitudes[program.links[:, 2:]], couplers)
        exits = amplitudes[program.last_slot]
        self.wiring = Wiring(
            pairs=program.links[:, :2].astype(np.uint32, order="C"),
            constants=constants,
            is_ideal=np.allclose(constants, IDEAL, rtol=2e-7, atol=0),
            exit_gains=np.column_stack([exits, 1 / exits]),
            input_rows=program.input_rows,
            output_rows=program.output_rows,
            fixed_angles=fixed_angles,
            trained_slots=slots.astype(np.uint32),
        )

    def __call__(self, fields: Tensor) -> Tensor:
        if not fields.is_cpu:
            return self(fields.cpu()).to(fields.device)
        return _record(self, fields, *[_single(group.value) for group in self.groups])


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, owner: CpuSweep, fields: Tensor, *phases: Tensor) -> Tensor:
        wiring, source = owner.wiring, as_array(fields)
        phase_rad = _joined(phases, np.float32)
        mask = _joined([group.mask for group in owner.groups], np.bool_)
        workers = 1 if len(source) <= owner.most_alone else share_threads()
        out = np.zeros((len(source), len(wiring.output_rows)), np.complex64)
        ctx.saved = (owner, workers, mask, sweep(workers, source, phase_rad, mask, out, *wiring))
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        # Its guard is needed only under `create_graph`, and is slow.
        guarded = once_differentiable(_backward) if torch.is_grad_enabled() else _backward
        return guarded(ctx, out_grad)


# `_Node.apply` is this behind a wrapper for `torch.func`, which the node does not support.
_record = super(torch.autograd.Function, _Node).apply


def _backward(ctx: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
    owner, workers, mask, (phasors, final) = ctx.saved
    wiring, source = owner.wiring, as_array(out_grad)
    by_field = np.zeros((len(source), len(wiring.input_rows)), np.complex64)
    by_phase = unsweep(workers, source, phasors, final, mask, by_field, *wiring)
    by_group = [torch.from_numpy(by_phase[span]) for span in owner.spans]
    return None, torch.from_numpy(by_field), *by_group


def _single(values: Tensor) -> Tensor:
    is_ready = values.is_cpu and values.dtype == torch.float32
    return values if is_ready else values.to("cpu", torch.float32)


def _joined(parts: Sequence[Tensor], dtype: type) -> np.ndarray:
    if len(parts) == 1:
        return as_array(parts[0])
    return np.concatenate([np.empty(0, dtype), *map(as_array, parts)])
