"""A made circuit with a phase for each sample: `reference.transmit`, in the terms of `program.py`.

Every coupler of a made chip mixes light, so each is part of a block. Samples lie along the last
axis of every array here.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from hwflow.design.circuit import NO_PORT, Circuit
from hwflow.design.elements import Piece
from hwflow.design.response import DeviceResponse
from hwflow.design.variation import KnownErrors
from hwflow.nn.mesh.program import Program, lower
from hwflow.nn.mesh.sample_kernel import sweep_backward, sweep_forward
from hwflow.nn.threads import as_array

NEPERS_PER_DB = np.log(10) / 20


class Optics(NamedTuple):
    """All that a sweep needs besides the light. Its gradients have a last axis of samples."""

    angle_rad: np.ndarray
    """(slots, samples)"""
    log_amplitude: np.ndarray
    """(slots,)"""
    coupling_rad: np.ndarray
    """(blocks, 2): a coupler sends sin² of this across."""


@dataclass(frozen=True, eq=False)
class SampleSweep:
    program: Program

    @classmethod
    def of(cls, circuit: Circuit) -> "SampleSweep":
        return cls(lower(circuit, circuit.has_couplers, transposed=False))

    @cached_property
    def is_coupler(self) -> np.ndarray:
        """(blocks, 2). A lone coupler is a block with no θ and no second coupler."""
        couplers = self.program.circuit.each(lambda element: element.couplers)
        return np.arange(2) < couplers[self.program.blocks, None]

    @cached_property
    def of_phases(self) -> csr_array:
        """(slots, elements): where each element's own phase goes."""
        program, each = self.program, self.program.circuit.each
        on_guide = self._into(program.own_slot, each(lambda kind: Piece.PHASE in kind.pieces))
        is_crossing = each(lambda element: element.is_crossing)
        upper, below = (self._into(slots, is_crossing) for slots in program.lead_slots.T)
        return on_guide + upper + below

    def angles(self, phase_rad: np.ndarray, lead_rad: np.ndarray) -> np.ndarray:
        """(slots, ...) from (elements, ...) phases and (elements, 2, ...) leads."""
        every = np.ones(len(phase_rad))
        upper, below = (self._into(slots, every) for slots in self.program.lead_slots.T)
        return self.of_phases @ phase_rad + upper @ lead_rad[:, 0] + below @ lead_rad[:, 1]

    def log_amplitude(self, response: DeviceResponse) -> np.ndarray:
        return -NEPERS_PER_DB * self.program.device_loss_db(response)

    def coupling_rad(self, cross_share: np.ndarray | float) -> np.ndarray:
        return np.arcsin(np.sqrt(cross_share)) * self.is_coupler

    def made_optics(
        self, phase_rad: np.ndarray, response: DeviceResponse, errors: KnownErrors
    ) -> Optics:
        """Those of a made circuit, whose elements are driven for (elements, samples) phases."""
        program = self.program
        efficiency = (1 + errors.efficiency * program.circuit.has_heater).astype(np.float32)
        angle_rad = self.of_phases.astype(np.float32) @ (efficiency[:, None] * phase_rad)
        angle_rad += self.angles(errors.offset_rad, errors.lead_rad).astype(np.float32)[:, None]
        cross_share = np.clip(response.cross_share + errors.split[program.blocks], 0, 1)
        log_amplitude = self.log_amplitude(response) - NEPERS_PER_DB * program.port_loss_db(errors)
        return Optics(angle_rad, log_amplitude, self.coupling_rad(cross_share))

    def forward(self, optics: Optics, entering: np.ndarray) -> np.ndarray:
        """The field on every row, for complex (inputs, samples). `leaving` reads its outputs."""
        field = self._on_rows(entering, self.program.input_rows)
        sweep_forward(field, *self._arguments(optics))
        return field

    def leaving(self, field: np.ndarray) -> np.ndarray:
        """Complex (outputs, samples)."""
        return self._off_rows(field, self.program.output_rows)

    def backward(self, optics: Optics, field: np.ndarray, by_leaving: np.ndarray) -> Optics:
        """Each sample's own gradients, given ∂/∂Re + i·∂/∂Im of what `forward` sent out."""
        adjoint, samples = self._on_rows(by_leaving, self.program.output_rows), field.shape[2]
        by_angle, by_log_amplitude = np.empty((2, self.program.slots, samples), np.float32)
        by_coupling = np.empty((len(self.program.blocks), 2, samples), np.float32)
        found = Optics(by_angle, by_log_amplitude, by_coupling)
        # The kernel fills in all but the slot that no light passes.
        by_angle[-1] = by_log_amplitude[-1] = 0
        sweep_backward(field.copy(), adjoint, *self._arguments(optics), *found)
        return found

    def transmit(self, optics: Optics, angle_rad: Tensor, entering: np.ndarray) -> Tensor:
        """Complex (outputs, samples), with a gradient for `angle_rad`, which replaces `optics`'."""
        return _Transmit.apply(angle_rad, self, optics, entering)

    def _arguments(self, optics: Optics) -> tuple[np.ndarray, ...]:
        program = self.program
        angle_rad, log_amplitude, coupling_rad = (
            np.ascontiguousarray(part, np.float32) for part in optics
        )
        rows, slots, last = self._wiring
        assert angle_rad.shape[0] == len(log_amplitude) == program.slots
        return rows, slots, angle_rad, np.exp(log_amplitude), coupling_rad, last

    @cached_property
    def _wiring(self) -> list[np.ndarray]:
        parts = self.program.block_rows, self.program.block_lead_slots, self.program.last_slot
        return [np.ascontiguousarray(part, np.int64) for part in parts]

    def _into(self, slots: np.ndarray, weights: np.ndarray) -> csr_array:
        places, shape = (slots, np.arange(len(slots))), (self.program.slots, len(slots))
        return csr_array((weights.astype(float), places), shape)

    def _on_rows(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        field = np.zeros((len(self.program.last_slot), 2, values.shape[1]), np.float32)
        ported = values[rows != NO_PORT]
        field[rows[rows != NO_PORT], 0], field[rows[rows != NO_PORT], 1] = ported.real, ported.imag
        return field

    def _off_rows(self, field: np.ndarray, rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), field.shape[2]), np.complex64)
        values.real, values.imag = field[rows, 0], field[rows, 1]
        values[rows == NO_PORT] = 0
        return values


class _Transmit(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, angle_rad: Tensor, sweep: SampleSweep, optics: Optics, entering: np.ndarray
    ) -> Tensor:
        ctx.sweep, ctx.optics = sweep, optics._replace(angle_rad=as_array(angle_rad))
        ctx.field = sweep.forward(ctx.optics, entering)
        return torch.from_numpy(sweep.leaving(ctx.field))

    @staticmethod
    def backward(ctx: Any, by_leaving: Tensor) -> tuple[Tensor | None, ...]:
        found = ctx.sweep.backward(ctx.optics, ctx.field, as_array(by_leaving))
        return torch.from_numpy(found.angle_rad), None, None, None
