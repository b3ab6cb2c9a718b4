"""The settings of bringing up a made chip, or a stack of masks."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from hwflow.config.schema import Section


class MaskBench(Section):
    """Bringing masks up from a camera's frames, and the hidden errors of simulated benches."""

    frames: int = Field(2000, ge=50, le=100_000)
    """The most frames that the plan asks for, the dark one included."""
    benches: int = Field(3, ge=1, le=1000)
    """Simulated benches to bring up, each tested on the whole test set."""
    lateral_px: float = Field(1.0, ge=0, le=100)
    """How far a mask is out of line, in pixels, each in a direction of its own."""
    moved_masks: tuple[PositiveInt, ...] | None = None
    """The masks that are so far out of line, counted from 1. Unset, all of them."""
    axial_share: float = Field(0.02, ge=0, le=0.1)
    """Bound of each mask's shift along the beam, as a share of the shortest gap."""
    depth: float = Field(0.1, gt=-1, lt=1)
    """The share by which every relief is too deep or, below zero, too shallow."""
    roughness: float = Field(0.01, ge=0, le=1)
    """Standard deviation of each pixel's height, in waves of delay."""
    tilt_px: NonNegativeFloat = 0.1
    """Bound of each mask's tilt, as the pixels by which it moves the beam over the longest gap."""
    rotation_deg: float = Field(5.0, ge=0, le=180)
    """Bound of the camera's turn. Its frames are also shifted, and half the time mirrored."""
    scale: float = Field(0.05, ge=0, le=0.5)
    """Bound of the error of the camera's magnification."""


class BenchSettings(Section):
    """Bringing chips up from their detectors' powers alone, and masks from a camera's frames."""

    chips: int = Field(5, ge=1, le=1000)
    """Simulated chips to bring up, each tested on the whole test set."""
    probing_readings: int | None = Field(None, ge=100, le=1_000_000)
    """Rows of the plan. Unset, about 12 for each heater of the largest layer, and 600 or more."""
    refining_readings: int | None = Field(None, ge=0, le=1_000_000)
    """The most readings to refine with. Unset, three quarters as many as the plan has rows."""
    max_power_mw: PositiveFloat | None = None
    """The most that all heaters may draw in any one reading. Unset, the package's or the PDK's
    `die.max_power_mw`."""
    masks: MaskBench = MaskBench()
    """For a model of masks alone."""
