"""The torch model of a layer's encoder."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.circuit import TWO_PI
from hwflow.design.encoder import Encoder
from hwflow.design.encoder.feed import Feed
from hwflow.design.network import MeshLayer
from hwflow.design.response import DeviceResponse
from hwflow.design.variation import CircuitErrors
from hwflow.nn.mesh.reference import transmit
from hwflow.nn.mesh.sample_sweep import SampleSweep


class EncoderNet(nn.Module):
    """A layer's values in, the fields at its mesh out, at the size that the electronics restore.

    As designed, an encoder makes just the fields that it is asked for. Only a made one, with
    errors, has to be simulated.
    """

    def __init__(self, layer: MeshLayer, response: DeviceResponse) -> None:
        super().__init__()
        assert layer.encoder
        self._layer, self._response, self._source = layer, response, layer.encoder
        self.slope, self.bias_rad = (
            None if values is None else nn.Parameter(torch.tensor(values).float())
            for values in (layer.encoder.slope, layer.encoder.bias_rad)
        )
        is_trimmed, count = layer.encoder.trim_rad is not None, len(layer.circuit.inputs)
        self.turn_rad = nn.Parameter(torch.zeros(count)) if is_trimmed else None
        """On a made chip, each input's heater can trim that input's phase for free."""

    def forward(self, values: Tensor, errors: CircuitErrors | None = None) -> Tensor:
        fields = values
        if self.slope is not None and self.bias_rad is not None:
            # An image's spectrum is symmetric, so the sum of its two parts loses nothing.
            real = values.real + values.imag if values.is_complex() else values
            fields = torch.exp(1j * (self.slope * real + self.bias_rad))
        if self.turn_rad is not None:
            fields = fields * torch.exp(1j * self.turn_rad)
        if errors is None or self._feed is None:
            return fields
        # The gradient is that of the encoder as designed.
        return fields + (self._as_made(self._feed, fields, errors) - fields).detach()

    def design(self) -> Encoder:
        encoder = self._source
        if self.slope is not None and self.bias_rad is not None:
            encoder = replace(encoder, slope=_array(self.slope), bias_rad=_array(self.bias_rad))
        if self.turn_rad is not None and encoder.trim_rad is not None and self._feed:
            turn_rad = _array(self.turn_rad)[self._feed.law.inputs]
            on_splits = np.zeros(len(encoder.trim_rad) - len(turn_rad))
            encoder = replace(encoder, trim_rad=encoder.trim_rad + np.append(on_splits, turn_rad))
        return encoder

    @cached_property
    def _feed(self) -> Feed | None:
        return self._layer.feed(self._response)

    @cached_property
    def _sweep(self) -> SampleSweep:
        assert self._feed
        return SampleSweep.of(self._feed.circuit)

    @torch.no_grad()
    def _as_made(self, feed: Feed, fields: Tensor, errors: CircuitErrors) -> Tensor:
        wanted, circuit = fields.numpy(force=True), feed.circuit
        drive_rad = feed.law.phases_rad(wanted)
        if self._source.trim_rad is not None:
            drive_rad = (drive_rad + self._source.trim_rad) % TWO_PI
        phase_rad = np.repeat(circuit.phase_rad.astype(np.float32)[:, None], len(wanted), 1)
        phase_rad[circuit.has_heater] = drive_rad.T
        laser = feed.law.norm(wanted)[None]
        if self._response.is_regular and not any(map(torch.is_tensor, errors.parts())):
            optics = self._sweep.made_optics(phase_rad, self._response, errors)
            made = torch.from_numpy(self._sweep.leaving(self._sweep.forward(optics, laser)).T)
        else:
            laser_field, phases = torch.from_numpy(laser.T), torch.from_numpy(phase_rad.T)
            made = transmit(circuit, laser_field, phases, self._response, errors)
        return made.to(fields.device)


def _array(values: Tensor) -> np.ndarray:
    return values.double().numpy(force=True)
