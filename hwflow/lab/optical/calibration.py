"""All that turns one bench's frames into outputs, and its files."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hwflow.data.arrays import read_one_array
from hwflow.design.bench_layout import camera_grid
from hwflow.design.electronics import read_electronics, write_electronics
from hwflow.design.free_space import FreeSpace
from hwflow.design.network import Design
from hwflow.errors import InputError
from hwflow.lab.optical.pictures import readings_of
from hwflow.lab.optical.pose import Pose
from hwflow.nn.transducers import Readout

CAMERA_FILE, DARK_FILE, ELECTRONICS_FILE = "camera.json", "dark.npy", "electronics.json"
FORMULA = (
    "A point x right and y down from the axis, in the design's pixels, lies in the frame at "
    "(column, row) + scale * (x cos + y sin, y cos - x sin) of rotation_rad, counted from its top "
    "left corner, with -x for x if is_mirrored. A pixel's light is the mean of frame - dark over "
    "it, to the power gamma."
)


@dataclass(frozen=True, eq=False)
class Calibration:
    """A camera's pose and dark frame, and the readout that was fitted behind it.

    Example:
        >>> from hwflow.lab.optical.calibration import Calibration
        >>> calibration = Calibration.load("runs/plates/calibrate")  # doctest: +SKIP
        >>> calibration.outputs(frames).argmax(1)  # doctest: +SKIP
    """

    stack: FreeSpace
    pose: Pose
    gamma: float
    dark: Tensor

    def readings(self, frames: Tensor) -> Tensor:
        """What the readout weighs, from (frame, row, column) as the camera saved them."""
        grid = camera_grid(self.stack)
        light = self.pose.rectified(frames - self.dark, (grid.rows, grid.columns))
        return readings_of(light.clamp(min=0) ** self.gamma, self._readout)

    @torch.no_grad()
    def outputs(self, frames: Tensor | np.ndarray) -> Tensor:
        """The class scores, or other outputs, of (frame, row, column) in the camera's counts."""
        counts = torch.from_numpy(np.asarray(frames).astype(np.float32))
        if counts.shape[1:] != self.dark.shape:
            raise InputError(
                f"Frames must be shaped (count, {self.dark.shape[0]}, {self.dark.shape[1]}), as "
                f"those of the calibration were, not {tuple(counts.shape)}."
            )
        if (counts.mean((1, 2)) < self.dark.mean() / 2).any():
            raise InputError(
                "A frame is far darker than the calibration's dark frame. Keep the camera's bit "
                "depth, gain and black level as they were, or calibrate again."
            )
        return self._readout.weigh(self.readings(counts))

    def save(self, design: Design, folder: Path) -> None:
        values = {"formula": FORMULA, "pose": asdict(self.pose), "gamma": self.gamma}
        (folder / CAMERA_FILE).write_text(json.dumps(values, indent=1) + "\n", encoding="utf-8")
        np.save(folder / DARK_FILE, self.dark.numpy())
        write_electronics(replace(design, free_space=self.stack), [], folder / ELECTRONICS_FILE)

    @classmethod
    def load(cls, folder: str | Path) -> "Calibration":
        """What `hwflow calibrate` left in `folder`."""
        folder = Path(folder)
        try:
            values = json.loads((folder / CAMERA_FILE).read_bytes())
            pose, gamma = Pose(**values["pose"]), float(values["gamma"])
            dark = torch.tensor(read_one_array(folder / DARK_FILE)).float()
            stack = read_electronics(folder / ELECTRONICS_FILE).free_space
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{folder} holds no whole calibration of a camera ({error}). "
                "Run hwflow probe, then hwflow calibrate on the frames."
            ) from None
        assert stack
        return cls(stack, pose, gamma, dark)

    @cached_property
    def _readout(self) -> Readout:
        return Readout(self.stack)
