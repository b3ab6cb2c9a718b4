"""How one made chip is driven and read, and how that classifies on a bench."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from hwflow.design.electronics import Electronics, read_electronics, write_electronics
from hwflow.lab.exported import ExportedChip
from hwflow.lab.readings import Bench
from hwflow.nn.network import Network
from hwflow.verify import classifier

DRIVE_FILE, ELECTRONICS_FILE = "drive.safetensors", "electronics.json"


@dataclass(frozen=True, eq=False)
class Calibration:
    drive_rad: np.ndarray
    """For each row of heaters.csv. An encoder's heaters have their mean over the training data."""
    electronics: Electronics
    """With this chip's own gains, offsets and encoders' laws."""

    @classmethod
    def nominal(cls, chip: ExportedChip) -> "Calibration":
        """That of the exported files."""
        return cls(chip.nominal_drive_rad, chip.electronics)

    def power_mw(self, chip: ExportedChip) -> float:
        return chip.mw_per_rad * float(self.drive_rad.sum())

    def mesh_power_mw(self, chip: ExportedChip) -> float:
        return chip.mw_per_rad * float(self.drive_rad[~chip.in_encoder].sum())

    def encoder_power_mw(self, chip: ExportedChip) -> float:
        return chip.mw_per_rad * float(self.drive_rad[chip.in_encoder].sum())

    def scores(self, chip: ExportedChip, bench: Bench, values: np.ndarray) -> np.ndarray:
        """The class scores for `first_values`, from one reading of each sample at each layer.

        While one layer is read the others stay at their mean drive, and so keep their heat.
        """
        chip.check_has_encoders()

        def optics(number: int) -> classifier.Optics:
            layer, encoder = chip.layers[number], self.electronics.encoders[number]
            assert encoder

            def moduli(values: np.ndarray) -> np.ndarray:
                volts = np.tile(chip.volts(self.drive_rad), (len(values), 1))
                volts[:, layer.heaters], norm = encoder.drive(values)
                passed = np.zeros((len(values), self.electronics.shapes[number][0]))
                read_mw = np.asarray(bench.measure(volts))[:, layer.outputs]
                passed[:, layer.output_numbers] = read_mw / chip.pdk.variation.laser_power_mw
                return norm[:, None] * np.sqrt(np.maximum(passed, 0))

            return moduli

        layers, size = list(map(optics, range(len(chip.layers)))), classifier.SAMPLES_AT_ONCE
        parts = np.split(values, range(size, len(values), size))
        return np.concatenate([classifier.scores(part, layers, self.electronics) for part in parts])

    def save(self, folder: Path, chip: ExportedChip) -> None:
        electronics, design = self.electronics, chip.design
        pairs = zip(design.layers, electronics.detectors, strict=True)
        design = replace(design, layers=tuple(replace(each, detectors=own) for each, own in pairs))
        write_electronics(
            design, electronics.gains, folder / ELECTRONICS_FILE, electronics.encoders
        )
        save_file({"drive_rad": self.drive_rad}, folder / DRIVE_FILE)

    @classmethod
    def load(cls, folder: Path) -> "Calibration":
        drive_rad = load_file(folder / DRIVE_FILE)["drive_rad"]
        return cls(drive_rad, read_electronics(folder / ELECTRONICS_FILE))


@torch.no_grad()
def first_values(front: Network, samples: torch.Tensor) -> torch.Tensor:
    """What samples bring to the first layer of `Network(chip.design)`. Any masks are simulated."""
    parts = [front.encode(part) for part in samples.split(front.samples_at_once)]
    masks = front.free_space and front.free_space.eval()
    return torch.cat([masks(part) if masks else part for part in parts])
