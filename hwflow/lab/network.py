"""The classifier that a twin makes, for the training loop: drives and electronics to be trained."""

from collections.abc import Callable, Hashable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.design.network import Detectors
from hwflow.lab.calibration import Calibration, first_values
from hwflow.lab.exported import ExportedChip
from hwflow.lab.made_encoder import MadeEncoder, seen_slots
from hwflow.lab.readings import Bench
from hwflow.lab.twin import LayerModel, LayerTwin, Twin
from hwflow.nn.activation import passed_on
from hwflow.nn.network import Network
from hwflow.nn.phases import Phases
from hwflow.nn.trainable import AS_DESIGNED, HardwareErrors, Trainable

_SAMPLES_AT_ONCE = 512
_FAINTEST_MW = 1e-9
_COOLING_L1 = 3e-5


class TwinLayer(nn.Module):
    """One layer's twin with its encoder and its detectors, like `nn.network.Stage`."""

    def __init__(self, chip: ExportedChip, number: int, twin: Twin, start: Calibration) -> None:
        super().__init__()
        self._layer, errors = chip.layers[number], twin.layers[number]
        layer, driven = self._layer, start.electronics.encoders[number]
        assert driven
        self._activation, self._warm = start.electronics.activations[number], errors.warm
        self.heaters = slice(layer.heaters.start, layer.heaters.start + len(driven.law.heat.unmix))
        """The encoder's, among the chip's."""
        model = LayerModel.of(layer, chip.response)
        self._cold = model.cold_optics(errors)
        self._cold_rad = torch.from_numpy(self._cold.angle_rad[:, 0])
        self._moves = torch.from_numpy(model.moves(errors) * ~twin.is_dead)
        self._by_encoder = self._moves[:, self.heaters].contiguous()
        self._seen = torch.from_numpy(seen_slots(layer, driven))
        self.is_encoders_slot = self._seen.bool().any(0)
        moves = (self._seen @ self._by_encoder).numpy() * (1 - errors.hot_resistance[0])
        self.encoder = MadeEncoder(driven, moves, twin.is_dead[self.heaters])
        self._aim_rad = torch.zeros(len(moves))

        own, outputs = start.electronics.detectors[number], start.electronics.shapes[number][0]
        self._is_read = torch.from_numpy(~twin.is_dark[layer.outputs])
        self._numbers = torch.from_numpy(layer.output_numbers)
        gain = start.electronics.gains[number] * (own.gain if own else np.ones(outputs))
        self.log_gain = nn.Parameter(torch.tensor(np.log(np.maximum(gain, 1e-30))).float())
        self.offset = nn.Parameter(torch.tensor(own.offset if own else np.zeros(outputs)).float())
        self._laser_mw = chip.pdk.variation.laser_power_mw
        self._gain_mw, self._dark_mw = (
            torch.tensor(part).float() for part in (np.exp(errors.log_gain), errors.dark_mw)
        )

    def angles_rad(self, drive_rad: Tensor) -> Tensor:
        """Each slot's, for a drive on each heater of the chip."""
        return self._cold_rad + self._moves @ self._warm(drive_rad)

    def seen_rad(self, drive_rad: Tensor) -> Tensor:
        """What the light of each of the encoder's heaters gains beyond that heater's drive."""
        return self._seen @ self.angles_rad(drive_rad) - drive_rad[self.heaters]

    @torch.no_grad()
    def aim(self, seen_rad: Tensor, shift_rad: np.ndarray) -> None:
        """From here on, the law has this shift wherever the light gains `seen_rad`."""
        self._aim_rad = seen_rad - torch.from_numpy(shift_rad).float()

    def shift_rad(self, drive_rad: Tensor) -> Tensor:
        return self.seen_rad(drive_rad) - self._aim_rad

    def forward(
        self, values: Tensor, drive_rad: Tensor, read: Callable[[Tensor], Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """The values that leave, and the encoder's (samples, heaters) drives.

        With `read`, which measures the chip's powers for such drives, the values are the measured
        ones, and only their gradient is the twin's.
        """
        own_rad, norm = self.encoder(values, self.shift_rad(drive_rad))
        change_rad = self._warm(own_rad) - self._warm(drive_rad[self.heaters])
        angle_rad = torch.addmm(self.angles_rad(drive_rad)[:, None], self._by_encoder, change_rad.T)
        leaving = self._layer.sweep.transmit(self._cold, angle_rad, np.ones((1, len(values)))).T
        power_mw = self._gain_mw * (leaving * leaving.conj()).real + self._dark_mw
        root = power_mw.clamp(min=_FAINTEST_MW).sqrt()
        if read:
            root = (
                root + (read(own_rad)[:, self._layer.outputs].clamp(min=0).sqrt() - root).detach()
            )
        modulus = root * self._is_read * norm[:, None] / self._laser_mw**0.5
        every = modulus.new_zeros(len(values), len(self.offset))
        reading = every.index_copy(1, self._numbers, modulus) * self.log_gain.exp()
        return passed_on(reading.square(), self.offset, self._activation), own_rad

    @torch.no_grad()
    def level_gains(self, design_gain: float, written_gain: float) -> None:
        """Give each detector the gain that makes up for what the twin says that its port loses."""
        self.log_gain.add_(np.log(design_gain / written_gain))
        self.log_gain[self._numbers] -= (self._gain_mw / self._laser_mw).log() / 2

    def detectors(self) -> Detectors:
        gain = self.log_gain.double().exp().numpy(force=True)
        gain[self._layer.output_numbers] *= self._is_read.numpy()
        return Detectors(gain, self.offset.double().numpy(force=True))


class TwinNetwork(Trainable):
    """Samples in, class scores out. It starts as the chip would be under the calibration given."""

    def __init__(self, chip: ExportedChip, twin: Twin, start: Calibration) -> None:
        super().__init__()
        self._chip, self._start = chip, start
        self._front = (Network(chip.design),)
        """In a tuple, so that none of its parameters is this model's."""
        in_mesh = ~chip.in_encoder
        self._mesh_rows = torch.from_numpy(np.flatnonzero(in_mesh))
        is_alive = ~twin.is_dead[in_mesh]
        self.mesh = Phases(start.drive_rad[in_mesh] * is_alive, "shifter", is_alive)
        self.stages = [TwinLayer(chip, number, twin, start) for number in range(len(chip.layers))]
        self.layers = nn.ModuleList(self.stages)
        self.bench: Bench | None = None
        """With a bench, each layer's outputs are measured."""
        for stage, driven in zip(self.stages, start.electronics.encoders, strict=True):
            assert driven
            stage.aim(stage.seen_rad(self.drive_rad()), driven.law.heat.shift_rad)

    @classmethod
    def as_drawn(cls, chip: ExportedChip) -> "TwinNetwork":
        """The chip with no errors, under its exported files."""
        counts = len(chip.heater_names), len(chip.output_names)
        layers = [LayerTwin.as_drawn(layer) for layer in chip.layers]
        twin = Twin(layers, [], *(np.zeros(count, bool) for count in counts))
        model = cls(chip, twin, Calibration.nominal(chip))
        model.level_gains()
        return model

    def level_gains(self) -> None:
        written = zip(self._chip.design.layers, self._chip.electronics.gains, strict=True)
        for stage, (layer, gain) in zip(self.stages, written, strict=True):
            stage.level_gains(layer.gain, gain)

    def let_heaters_cool(self, may_cool: bool) -> None:
        """Train the meshes' drives like delays, which may go below zero, or like heaters again."""
        self.mesh.role, self.mesh.stops_at_zero = "delay" if may_cool else "shifter", not may_cool

    def drive_rad(self) -> Tensor:
        """That of each heater of the chip, with the encoders at their mean."""
        drive_rad = torch.zeros(len(self._chip.heater_names))
        for stage in self.stages:
            drive_rad[stage.heaters] = stage.encoder.mean_rad
        return drive_rad.index_copy(0, self._mesh_rows, self.mesh())

    def encode(self, samples: Tensor) -> Tensor:
        return first_values(self._front[0], samples)

    def respond(self, encoded: Tensor, errors: HardwareErrors = AS_DESIGNED) -> Tensor:
        values, drive_rad = encoded, self.drive_rad()
        for stage in self.stages:
            read = self._reader(self.bench, stage, drive_rad) if self.bench else None
            values, own_rad = stage(values, drive_rad, read)
            if self.training:
                stage.encoder.follow_mean(own_rad)
        return values

    @property
    def penalty(self) -> Tensor | None:
        """The training loop has the power term of heaters that stop at zero."""
        return None if self.mesh.is_heated else _COOLING_L1 * self.mesh().abs().sum()

    @property
    def encoding(self) -> Hashable:
        return self._chip

    @property
    def samples_at_once(self) -> int:
        return _SAMPLES_AT_ONCE

    @property
    def stays_on_device(self) -> bool:
        return False

    @torch.no_grad()
    def calibration(self) -> Calibration:
        chip, drive = self._chip, self.drive_rad()
        drive_rad = drive.double().numpy()
        base_volts = chip.volts(drive_rad * ~chip.in_encoder)
        encoders = [
            stage.encoder.driven(stage.shift_rad(drive), base_volts[layer.heaters])
            for stage, layer in zip(self.stages, chip.layers, strict=True)
        ]
        electronics = replace(
            self._start.electronics,
            gains=(1.0,) * len(self.stages),
            detectors=tuple(stage.detectors() for stage in self.stages),
            encoders=tuple(encoders),
        )
        return Calibration(drive_rad, electronics)

    def _reader(self, bench: Bench, stage: TwinLayer, held: Tensor) -> Callable[[Tensor], Tensor]:
        def read(own_rad: Tensor) -> Tensor:
            drive_rad = np.tile(held.double().numpy(force=True), (len(own_rad), 1))
            drive_rad[:, stage.heaters] = own_rad.numpy(force=True)
            return torch.tensor(bench.measure(self._chip.volts(drive_rad))).float()

        return read
