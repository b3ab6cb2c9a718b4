"""Any circuit as a torch module whose parameters are its phases."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.circuit import TWO_PI, Circuit, Heater, Kind, Part
from hwflow.design.clements import clements_mesh
from hwflow.design.variation import Errors
from hwflow.errors import InputError
from hwflow.nn.devices import has_triton
from hwflow.nn.mesh.cpu_sweep import CpuSweep
from hwflow.nn.mesh.program import Program, lower
from hwflow.nn.phases import Phases, Role

# A sweep of fewer samples than this is no quicker.
_LEAST_BATCH = 16
# How many entries of a matrix product cost as much as one block, forward and backward.
_ENTRIES_PER_BLOCK = 4
# What torch's calls to make and apply a matrix cost on a CPU, in blocks × samples.
_CPU_MATRIX_OVERHEAD = 100_000


@dataclass(frozen=True, eq=False)
class _Plan:
    """A program with all that stays the same from one batch to the next."""

    program: Program
    amplitudes: np.ndarray
    errors: Errors | None
    sweep: Callable[[Tensor], Tensor]
    most_swept: float
    """A larger batch is quicker through the matrix."""


class Interferometer(nn.Module):
    """Complex (..., inputs) to (..., outputs) through `circuit`.

    The driven heaters of V†, Σ and U are a group of phases each, and the fixed delays a fourth.
    """

    def __init__(self, circuit: Circuit, coupler_db: float = 0.0, crossing_db: float = 0.0) -> None:
        super().__init__()
        self._circuit = circuit
        self._ports = (len(circuit.inputs), len(circuit.outputs))
        self._losses_db = (coupler_db, crossing_db)
        self._plans: dict[tuple[bool, torch.device], _Plan] = {}
        self.errors: Errors | None = None
        """The errors of one made chip, or None for the chip as drawn."""
        roles: list[tuple[Role, np.ndarray]] = [
            ("shifter", circuit.driven & (circuit.part == Part.V)),
            ("attenuator", circuit.driven & (circuit.part == Part.SIGMA)),
            ("shifter", circuit.driven & (circuit.part == Part.U)),
            ("delay", circuit.kind == Kind.DELAY),
        ]
        self._groups = [
            Phases(circuit.phase_rad[chosen], role) for role, chosen in roles if chosen.any()
        ]
        self.groups = nn.ModuleList(self._groups)
        self._trained = np.concatenate([np.flatnonzero(chosen) for _, chosen in roles])
        """The element behind each phase, group after group."""

    def forward(self, field: Tensor) -> Tensor:
        (inputs, outputs), shape = self._ports, field.shape
        if not shape or shape[-1] != inputs:
            raise InputError(f"Expected fields of shape (..., {inputs}), not {tuple(shape)}.")
        if len(shape) != 2 or field.dtype != torch.complex64:
            batch = field.reshape(shape[:-1].numel(), inputs).to(torch.complex64)
            return self.forward(batch).reshape(*shape[:-1], outputs)
        plan = self._plan(False, field.device)
        if shape[0] > plan.most_swept:
            return field @ self.matrix(field.device).T
        return plan.sweep(field)

    def matrix(self, device: torch.device | None = None) -> Tensor:
        """The (outputs, inputs) transfer matrix, swept from its narrower side."""
        inputs, outputs = self._ports
        identity = torch.eye(min(inputs, outputs), dtype=torch.complex64, device=device)
        swept = self._plan(outputs < inputs, identity.device).sweep(identity)
        return swept if outputs < inputs else swept.T

    def circuit(self) -> Circuit:
        """The circuit with the phases as they now are. A pruned heater is left unpowered."""
        circuit, is_pruned = self._circuit, self.by_element(lambda group: ~group.mask) > 0
        phase_rad = circuit.phase_rad.copy()
        phase_rad[self._trained] = np.mod(self.by_element(Phases.forward)[self._trained], TWO_PI)
        heater = np.where(is_pruned, np.uint8(Heater.UNPOWERED), circuit.heater)
        return replace(circuit, phase_rad=phase_rad, heater=heater)

    def by_element(self, read: Callable[[Phases], Tensor]) -> np.ndarray:
        """What `read` gives for each group, in the circuit's order. Other elements get zero."""
        values = np.zeros(len(self._circuit))
        parts = [read(group).numpy(force=True) for group in self._groups]
        values[self._trained] = np.concatenate([values[:0], *parts])
        return values

    def _plan(self, transposed: bool, device: torch.device) -> _Plan:
        plan, circuit, errors = self._plans.get((transposed, device)), self._circuit, self.errors
        if plan is not None and plan.errors is errors:
            return plan
        mixing = circuit.driven if errors is None else circuit.driven | errors.unsettled()
        mixing = mixing & ((circuit.kind == Kind.MZI) | (circuit.kind == Kind.ATTENUATOR))
        if plan is not None and np.array_equal(mixing, plan.program.mixing):
            program, amplitudes = plan.program, plan.amplitudes
        else:
            program = lower(circuit, mixing, transposed)
            amplitudes = program.amplitudes(*self._losses_db)
        fixed_rad = circuit.phase_rad.copy()
        fixed_rad[self._trained] = 0
        angles, couplers = program.fixed_angles(fixed_rad, errors), program.couplers(errors)
        parts = (
            program,
            self._groups,
            program.own_slot[self._trained],
            angles,
            amplitudes,
            couplers,
        )
        kernel, where = _kernel(device)
        sweep = CpuSweep(*parts) if kernel is CpuSweep else _SlotSweep(kernel, where, *parts)
        overhead = _CPU_MATRIX_OVERHEAD if kernel is CpuSweep else 0
        most_swept = _break_even(len(program.links), *self._ports, overhead)
        plan = _Plan(program, amplitudes, errors, sweep, most_swept)
        self._plans[transposed, device] = plan
        return plan


def _break_even(blocks: int, inputs: int, outputs: int, overhead: int) -> float:
    """The batch that costs as much to sweep as to multiply by a matrix that is swept first."""
    matrix_cost = overhead + blocks * max(min(inputs, outputs), _LEAST_BATCH)
    saved = blocks - inputs * outputs / _ENTRIES_PER_BLOCK
    return matrix_cost / saved if saved > 0 else math.inf


class _SlotSweep:
    """Adds the phases to their slots in torch, for a kernel that takes each slot's angle."""

    def __init__(
        self,
        kernel: Any,
        device: torch.device,
        program: Program,
        groups: list[Phases],
        *arrays: np.ndarray,
    ) -> None:
        self._kernel, self._program, self._groups = kernel, program, groups
        self._tensors = [torch.as_tensor(array, device=device) for array in arrays]

    def __call__(self, fields: Tensor) -> Tensor:
        slots, angles, amplitudes, couplers = self._tensors
        if self._groups:
            phases = torch.cat([group() for group in self._groups]).to(angles)
            angles = angles.index_add(0, slots, phases)
        swept = self._kernel.apply(
            fields.to(angles.device), angles, self._program, amplitudes, couplers
        )
        return swept.to(fields.device)


@cache
def _kernel(device: torch.device) -> tuple[Any, torch.device]:
    """The sweep for fields on `device`, and where it runs: without Triton, on the CPU."""
    if device.type == "cuda" and has_triton():
        from hwflow.nn.mesh.gpu_sweep import GpuSweep

        return GpuSweep, device
    return CpuSweep, torch.device("cpu")


class ClementsMesh(Interferometer):
    """A trainable n×n unitary: n² phases, drawn uniformly from 0 to 2π with torch's generator."""

    def __init__(self, n: int) -> None:
        if n < 1:
            raise InputError(f"A mesh needs at least one port, not {n}.")
        phase_rad = 2 * math.pi * torch.rand(n * n, dtype=torch.float64, device="cpu").numpy()
        super().__init__(replace(clements_mesh(n), phase_rad=phase_rad))
