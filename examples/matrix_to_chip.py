"""Turn a matrix into a verified chip: here, the four-point Fourier transform."""

import numpy as np

from hwflow.flow import import_file, run_step

np.save("fourier.npy", np.fft.fft(np.eye(4), norm="ortho"))
import_file("fourier.npy", "runs/fourier")
chip = run_step("runs/fourier", "export-gds")
checks = run_step("runs/fourier", "verify")
print(f"{chip['heaters']} heaters on {chip['die_width_mm']} × {chip['die_height_mm']} mm")
print(f"fidelity read back from the polygons: {checks['fidelity']:.6f}")
