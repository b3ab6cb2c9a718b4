"""Any circuit as a torch module whose parameters are its phases."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.circuit import TWO_PI, Circuit, Heater, Part
from hwflow.design.clements import clements_mesh
from hwflow.design.response import IDEAL, DeviceResponse
from hwflow.design.variation import CircuitErrors
from hwflow.errors import InputError
from hwflow.nn.mesh.plan import Plan, Planner
from hwflow.nn.mesh.program import has_kernel_case
from hwflow.nn.mesh.reference import transmit
from hwflow.nn.phases import Phases, Role, joined


class Interferometer(nn.Module):
    """Any circuit as a torch module, from complex fields (..., inputs) to (..., outputs).

    Its parameters are the phases, in radians: the driven heaters of V†, Σ and U are a group each,
    and the fixed delays a fourth. A fast kernel does the work where it can. Plain torch does it
    for errors that are tensors, for phases that differ between samples, and for devices and
    elements that no kernel has a case for.

    Args:
        circuit: The elements, and the phases to start from.
        response: The losses and split of its couplers and crossings, which by default are ideal.

    Example:
        >>> import torch
        >>> from hwflow.design.clements import clements_mesh
        >>> from hwflow.nn import Interferometer
        >>> mesh = Interferometer(clements_mesh(2))  # An unheated MZI is in the cross state.
        >>> mesh(torch.tensor([1.0, 0.0])).abs().round().tolist()
        [0.0, 1.0]
    """

    def __init__(self, circuit: Circuit, response: DeviceResponse = IDEAL) -> None:
        super().__init__()
        self._circuit, self._response = circuit, response
        self._ports = (len(circuit.inputs), len(circuit.outputs))
        roles: list[tuple[Role, np.ndarray]] = [
            ("shifter", circuit.driven & (circuit.part == Part.V)),
            ("attenuator", circuit.driven & (circuit.part == Part.SIGMA)),
            ("shifter", circuit.driven & (circuit.part == Part.U)),
            ("delay", circuit.each(lambda element: element.is_delay)),
        ]
        self._groups = [
            Phases(circuit.phase_rad[chosen], role) for role, chosen in roles if chosen.any()
        ]
        self.groups = nn.ModuleList(self._groups)
        self._trained = np.concatenate([np.flatnonzero(chosen) for _, chosen in roles])
        """The element behind each phase, group after group."""
        self._planner = Planner(circuit, response, self._trained)
        self._has_kernel = response.is_regular and bool(circuit.each(has_kernel_case).all())

    def forward(
        self, field: Tensor, errors: CircuitErrors | None = None, drive_rad: Tensor | None = None
    ) -> Tensor:
        """The fields that leave.

        Args:
            field: Those that enter, as (..., inputs).
            errors: Those of a made chip. As tensors, they get gradients.
            drive_rad: (..., heaters) phases for each sample, in place of the module's own, for
                every heater on the chip in the circuit's order.
        """
        (inputs, outputs), shape = self._ports, field.shape
        if not shape or shape[-1] != inputs:
            raise InputError(f"Expected fields of shape (..., {inputs}), not {tuple(shape)}.")
        if len(shape) != 2 or field.dtype != torch.complex64:
            samples = shape[:-1].numel()
            batch = field.reshape(samples, inputs).to(torch.complex64)
            drives = None if drive_rad is None else drive_rad.reshape(samples, -1)
            return self.forward(batch, errors, drives).reshape(*shape[:-1], outputs)
        if drive_rad is not None or not self._suits_kernel(errors):
            phase_rad = self.phase_rad(drive_rad).to(field.device)
            return transmit(self._circuit, field, phase_rad, self._response, errors)
        plan = self._planner.plan(errors, False, field.device)
        if shape[0] > plan.most_swept:
            return field @ self.matrix(field.device, errors).T
        return self._sweep(plan, field)

    def matrix(
        self, device: torch.device | None = None, errors: CircuitErrors | None = None
    ) -> Tensor:
        """The (outputs, inputs) transfer matrix. A kernel sweeps it from its narrower side."""
        inputs, outputs = self._ports
        if not self._suits_kernel(errors):
            return self.forward(torch.eye(inputs, device=device), errors).T
        identity = torch.eye(min(inputs, outputs), dtype=torch.complex64, device=device)
        swept = self._sweep(self._planner.plan(errors, outputs < inputs, identity.device), identity)
        return swept if outputs < inputs else swept.T

    def phase_rad(self, drive_rad: Tensor | None = None) -> Tensor:
        """Every element's phase, with gradients. With `drive_rad`, a row for each sample."""
        values, mask = joined(self._groups)
        phase_rad = values.new_tensor(self._circuit.phase_rad)
        phase_rad[self._trained] = values * mask
        if drive_rad is None:
            return phase_rad.float()
        heaters = np.flatnonzero(self._circuit.has_heater)
        if drive_rad.shape[1:] != heaters.shape:
            raise InputError(
                f"Expected drives of shape (..., {len(heaters)}), not {tuple(drive_rad.shape)}."
            )
        phase_rad = phase_rad.to(drive_rad).repeat(len(drive_rad), 1)
        phase_rad[:, heaters] = drive_rad
        return phase_rad.float()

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
        if self._groups:
            parts = [read(group).numpy(force=True) for group in self._groups]
            values[self._trained] = np.concatenate(parts)
        return values

    def _suits_kernel(self, errors: CircuitErrors | None) -> bool:
        if errors is None:
            return self._has_kernel
        return self._has_kernel and not any(map(torch.is_tensor, errors.parts()))

    def _sweep(self, plan: Plan, field: Tensor) -> Tensor:
        phases, mask = joined(self._groups)
        if plan.drive_scale is not None:
            phases = phases * plan.drive_scale.to(phases)
        return plan.sweep(field, phases, mask)


class ClementsMesh(Interferometer):
    """A trainable n × n unitary: an `Interferometer` of a full Clements mesh.

    Args:
        n: The number of ports. The n² phases start uniformly between 0 and 2π, drawn with
            torch's generator.

    Example:
        >>> import torch
        >>> from hwflow.nn import ClementsMesh
        >>> mesh = ClementsMesh(8)
        >>> power = mesh(torch.ones(32, 8)).abs().square()
        >>> power[:, 0].sum().backward()
    """

    def __init__(self, n: int) -> None:
        if n < 1:
            raise InputError(f"A mesh needs at least one port, not {n}.")
        phase_rad = 2 * math.pi * torch.rand(n * n, dtype=torch.float64, device="cpu").numpy()
        super().__init__(replace(clements_mesh(n), phase_rad=phase_rad))
