"""Split a beam of red and green light into two spots, with three plates of greyscale resist.

python examples/split_wavelengths.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

from hwflow.config.flow import Flow
from hwflow.data.beams import hermite_gauss
from hwflow.flow import run_flow

SIZE = 32
RED_UM, GREEN_UM = 0.633, 0.532


def main(folder: Path) -> None:
    beam = hermite_gauss(SIZE, waist_px=8)
    left, right = (hermite_gauss(SIZE, waist_px=2.5, centre_px=(0, across)) for across in (-5, 5))
    folder.mkdir(parents=True, exist_ok=True)
    # One input, with a target for each wavelength.
    np.savez(folder / "beams.npz", x=[beam], y=[[left, right]])

    optics = {
        "size": SIZE,
        "layers": 3,
        "wavelength_um": RED_UM,
        "other_wavelengths_um": [GREEN_UM],
        # Over about three waves of depth, the two colours' delays part by half a wave.
        "relief_depth_um": 4.0,
        "pitch_um": 12,
        "spacing_um": [1000, 16_000, 16_000, 8000],
        "oversample": 2,
    }
    flow = {
        "name": "splitter",
        "process": "greyscale-resist",
        "data": {"source": str(folder / "beams.npz"), "target": "modes"},
        "model": {"kind": "diffractive", "optics": optics},
        "train": {"epochs": 10, "learning_rate": 0.5},
        "quantize": {"levels": 64, "epochs": 2},
    }
    read_back = run_flow(Flow.model_validate(flow), folder / "run")["verify"]
    print(
        f"The written plates lose {read_back['readback_insertion_loss_db']:.1f} dB, and have a "
        f"crosstalk of {read_back['readback_crosstalk_db']:.1f} dB."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/splitter"))
