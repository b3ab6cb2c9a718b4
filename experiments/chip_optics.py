"""The sizes and fidelities of chips in docs/results-devices.md.

python experiments/chip_optics.py [DESIGN.safetensors ...]
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import unitary_group

from hwflow.chip import write_chip
from hwflow.config.pdk import Pdk, load_pdk
from hwflow.design.circuit import Circuit
from hwflow.design.decomposition import decompose
from hwflow.design.elements import Kind
from hwflow.design.network import Design, MeshLayer
from hwflow.design.response import response_of
from hwflow.design.storage import load_design
from hwflow.devices import device_models
from hwflow.verify.chip import read_back_chip
from hwflow.verify.chip.transfer import fidelity


def roomy_pdk(template: str, use_foundry_cells: bool) -> Pdk:
    """SiEPIC's own slot holds no wired mesh, so it gets a die of 8 × 8 mm."""
    pdk = load_pdk(template).model_copy(update={"use_foundry_cells": use_foundry_cells})
    if template != "siepic-ebeam":
        return pdk
    die = pdk.die.model_copy(update={"max_width_mm": 8, "max_height_mm": 8})
    return pdk.model_copy(update={"die": die})


def show_unitary(pdk: Pdk, seed: int) -> None:
    """The chip of a random 8-port unitary: its size, and its fidelity with every loss."""
    unitary = unitary_group.rvs(8, random_state=seed)
    design = Design(layers=(MeshLayer(decompose(unitary)),))
    with TemporaryDirectory() as folder:
        size = write_chip(design, pdk, Path(folder))
        found = read_back_chip(Path(folder, "chip.gds"), design, pdk)
    lossy = found.layers[0].transfer.lossy
    likeness = fidelity(unitary, lossy / np.linalg.norm(lossy))
    print(
        f"  die {size.die_width_mm:.2f} × {size.die_height_mm:.2f} mm, core "
        f"{size.core_area_mm2:.2f} mm², {size.pads} pads, {size.worst_path_loss_db:.1f} dB, "
        f"{len(found.faults)} faults, fidelity {likeness:.4f}"
    )


def crosstalk_fidelity(circuit: Circuit) -> float:
    """The worst over the phase of the light that turns at a crossing, which all of them share."""
    pdk = load_pdk("generic")
    response, leak = response_of(pdk), np.sqrt(device_models(pdk).crossing.crosstalk())
    through, clean = response.crossing[0][1], circuit.matrix(response)
    turned = leak * np.exp(1j * np.linspace(0, 2 * np.pi, 24, endpoint=False))
    leaky = (replace(response, crossing=((each, through), (through, each))) for each in turned)
    return min(fidelity(clean, circuit.matrix(each)) for each in leaky)


if __name__ == "__main__":
    for template in "generic", "siepic-ebeam", "cornerstone-220":
        for is_foundry in [False] if template == "generic" else [False, True]:
            print(template, "with the foundry's cells" if is_foundry else "with built-in cells")
            for seed in range(3):
                show_unitary(roomy_pdk(template, is_foundry), seed)
    for path in sys.argv[1:]:
        for circuit in load_design(Path(path)).circuits:
            print(f"{circuit.count(Kind.CROSSING)} crossings: {crosstalk_fidelity(circuit):.4f}")
