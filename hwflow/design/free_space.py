"""A stack of phase masks in free space, with its input encoding and readout."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class FreeSpace:
    phase_rad: np.ndarray
