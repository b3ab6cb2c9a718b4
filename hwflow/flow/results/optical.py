"""What the frames of an optical bench show."""

from dataclasses import dataclass

from hwflow.flow.metrics import Figures, Group


@dataclass(frozen=True, kw_only=True)
class MaskOffset(Figures):
    """Against the display and the design's distances, as seen from the camera."""

    mask: int
    right_um: float
    up_um: float
    downstream_um: float
    excess_depth_share: float


@dataclass(frozen=True, kw_only=True)
class FittedCamera(Group):
    frames: int
    shift_right_px: float
    shift_up_px: float
    """Of the beam's axis from the middle of a frame, in the frame's pixels."""
    rotation_deg: float
    frame_pixel_um: float
    mirrored: bool
    gamma: float
    frame_error: float
    saturated_share: float
    masks: list[MaskOffset]
    out_of_line: list[str]


@dataclass(frozen=True, kw_only=True)
class OpticalBench(Figures):
    bench: int
    registered_accuracy: float
    """With the camera's pose found, and the design's own readout."""
    accuracy: float
    validation_accuracy: float
    """On the plan's frames of validation images."""
    frame_error: float
    missed_shift_um: float
    missed_depth_share: float
    """The most by which the fit misses a mask's hidden error."""
