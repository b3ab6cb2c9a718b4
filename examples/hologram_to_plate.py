"""Design a hologram that draws a letter at 0.4 THz, and write its plate for a 3D printer.

python examples/hologram_to_plate.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from hwflow.config.flow import Flow
from hwflow.flow import run_flow


def main(folder: Path) -> None:
    letter = np.zeros((48, 48), np.uint8)
    letter[10:38, 16:20] = letter[10:14, 16:34] = letter[22:26, 16:30] = 255
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(letter).save(folder / "letter.png")

    optics = {
        "size": 48,
        "layers": 1,
        "wavelength_um": 750,
        "pitch_um": 2000,
        "spacing_um": [5000, 200_000],
    }
    flow = {
        "name": "hologram",
        "process": "thz-printed",
        "data": {"source": str(folder / "letter.png"), "target": "images"},
        "model": {"kind": "diffractive", "optics": optics},
        "train": {"epochs": 8, "learning_rate": 0.2},
        "quantize": {"levels": 16},
        "masks": {"formats": ["stl"]},
    }
    read_back = run_flow(Flow.model_validate(flow), folder / "run")["verify"]

    plate = folder / "run" / "export-masks" / "plate-1.stl"
    print(
        f"{plate} puts {read_back['readback_efficiency']:.0%} of the beam on the letter, "
        f"with a PSNR of {read_back['readback_psnr_db']:.1f} dB."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/hologram"))
