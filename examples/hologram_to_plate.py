"""Design a hologram that draws a letter at 0.4 THz, and write its plate for a 3D printer.

python examples/hologram_to_plate.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import torch

from hwflow.flow import import_file, run_step
from hwflow.nn import propagate
from hwflow.verify.mask_files import read_mask_file

SIZE, WAVELENGTH_UM, PITCH_UM, DISTANCE_UM = 48, 750.0, 2000.0, 200_000.0
INDEX = 1.7227  # of the thz-printed template's resin


def image(phase_rad: torch.Tensor) -> torch.Tensor:
    """The intensity behind the plate, lit by a plane wave."""
    return propagate(torch.exp(1j * phase_rad), WAVELENGTH_UM, PITCH_UM, DISTANCE_UM).abs() ** 2


def main(folder: Path) -> None:
    letter = torch.zeros(SIZE, SIZE)
    letter[10:38, 16:20] = letter[10:14, 16:34] = letter[22:26, 16:30] = 1
    phase_rad = torch.zeros(SIZE, SIZE, requires_grad=True)
    optimizer = torch.optim.Adam([phase_rad], lr=0.2)
    for _ in range(150):
        optimizer.zero_grad()
        (-image(phase_rad)[letter > 0].log().mean()).backward()
        optimizer.step()

    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "phase.npy", phase_rad.detach().numpy()[None])
    geometry = {
        "layers": 1,
        "wavelength_um": WAVELENGTH_UM,
        "pitch_um": PITCH_UM,
        "spacing_um": [5000, DISTANCE_UM],
    }
    settings = ["process=thz-printed", "model.kind=diffractive", f"model.optics={geometry}"]
    run = folder / "run"
    import_file(folder / "phase.npy", run, settings)
    run_step(run, "quantize", ["quantize.levels=16"])
    run_step(run, "export-masks", ["masks.formats=[stl]"])

    plate = run / "export-masks" / "plate-1.stl"
    heights_um = torch.tensor(read_mask_file(plate)[0].heights_um)
    light = image(2 * torch.pi * (INDEX - 1) * heights_um / WAVELENGTH_UM)
    print(f"{plate} puts {(light * letter).sum() / SIZE**2:.0%} of the beam on the letter.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/hologram"))
