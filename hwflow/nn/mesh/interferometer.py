"""Any circuit as a torch module whose parameters are its phases."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.circuit import TWO_PI, Circuit, Heater, Kind, Part
from hwflow.design.clements import clements_mesh
from hwflow.design.variation import Errors
from hwflow.errors import InputError
from hwflow.nn.mesh.cpu_sweep import CpuSweep
from hwflow.nn.mesh.lanes import LANES
from hwflow.nn.mesh.program import Program, lower
from hwflow.nn.phases import Phases, Role

# How many entries of a matrix product cost as much as one block, forward and backward.
_ENTRIES_PER_BLOCK = 4


@dataclass(frozen=True, eq=False)
class _Plan:
    """A program with all that stays the same from one batch to the next."""

    program: Program
    trained_slots: Tensor
    amplitudes: Tensor
    fixed_angles: Tensor
    couplers: Tensor
    errors: Errors | None


class Interferometer(nn.Module):
    """Complex (..., inputs) to (..., outputs) through `circuit`.

    The driven heaters of V†, Σ and U are a group of phases each, and the fixed delays a fourth.
    """

    def __init__(self, circuit: Circuit, coupler_db: float = 0.0, crossing_db: float = 0.0) -> None:
        super().__init__()
        self._circuit = circuit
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
        self.groups = nn.ModuleList(
            Phases(circuit.phase_rad[chosen], role) for role, chosen in roles if chosen.any()
        )
        self._trained = np.concatenate([np.flatnonzero(chosen) for _, chosen in roles])
        """The element behind each phase, group after group."""

    def forward(self, field: Tensor) -> Tensor:
        inputs, outputs = len(self._circuit.inputs), len(self._circuit.outputs)
        if field.shape[-1:] != (inputs,):
            raise InputError(f"Expected fields of shape (..., {inputs}), not {tuple(field.shape)}.")
        batch = field.reshape(field.shape[:-1].numel(), inputs).to(torch.complex64)
        blocks = len(self._plan(False, _kernel(batch.device)[1]).program.links)
        saved = blocks * (len(batch) - max(min(inputs, outputs), LANES))
        if saved * _ENTRIES_PER_BLOCK > len(batch) * inputs * outputs:
            result = batch @ self.matrix(batch.device).T
        else:
            result = self._sweep(batch, transposed=False)
        return result.reshape(*field.shape[:-1], outputs)

    def matrix(self, device: torch.device | None = None) -> Tensor:
        """The (outputs, inputs) transfer matrix, swept from its narrower side."""
        inputs, outputs = len(self._circuit.inputs), len(self._circuit.outputs)
        identity = torch.eye(min(inputs, outputs), dtype=torch.complex64, device=device)
        return self._sweep(identity, True) if outputs < inputs else self._sweep(identity, False).T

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
        parts = [
            read(group).numpy(force=True) for group in self.groups if isinstance(group, Phases)
        ]
        values[self._trained] = np.concatenate([values[:0], *parts])
        return values

    def _sweep(self, fields: Tensor, transposed: bool) -> Tensor:
        kernel, device = _kernel(fields.device)
        plan = self._plan(transposed, device)
        angles = plan.fixed_angles
        if len(self._trained):
            phases = torch.cat([group() for group in self.groups]).to(angles)
            angles = angles.index_add(0, plan.trained_slots, phases)
        swept = kernel.apply(
            fields.to(device), angles, plan.program, plan.amplitudes, plan.couplers
        )
        return swept.to(fields.device)

    def _plan(self, transposed: bool, device: torch.device) -> _Plan:
        plan, circuit, errors = self._plans.get((transposed, device)), self._circuit, self.errors
        if plan is not None and plan.errors is errors:
            return plan
        tensor = partial(torch.as_tensor, device=device)
        mixing = circuit.driven if errors is None else circuit.driven | errors.unsettled()
        mixing = mixing & ((circuit.kind == Kind.MZI) | (circuit.kind == Kind.ATTENUATOR))
        if plan is not None and np.array_equal(mixing, plan.program.mixing):
            program, slots, amplitudes = plan.program, plan.trained_slots, plan.amplitudes
        else:
            program = lower(circuit, mixing, transposed)
            slots = tensor(program.own_slot[self._trained])
            amplitudes = tensor(program.amplitudes(*self._losses_db))
        fixed_rad = circuit.phase_rad.copy()
        fixed_rad[self._trained] = 0
        angles, couplers = program.fixed_angles(fixed_rad, errors), program.couplers(errors)
        plan = _Plan(program, slots, amplitudes, tensor(angles), tensor(couplers), errors)
        self._plans[transposed, device] = plan
        return plan


@cache
def _kernel(device: torch.device) -> tuple[Any, torch.device]:
    """The sweep for fields on `device`, and where it runs: without Triton, on the CPU."""
    if device.type == "cuda" and find_spec("triton"):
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
