"""The settings of what stands round a stack of masks: its source, its display and its camera."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from hwflow.config.schema import Section

DevicePixels = Annotated[int, Field(ge=1, le=16_384)]


class Camera(Section):
    """The sensor behind the masks. Each value that is left unset is that of the `sensor`."""

    sensor: Literal["auto", "cmos", "ingaas", "thermal"] = "auto"
    """The kind of sensor. `auto` is `cmos` to 1 µm, `ingaas` to 1.7 µm and `thermal` beyond."""
    pixel_um: PositiveFloat | None = None
    """Side of a sensor's pixel. A reading sums all the whole pixels that fit in it."""
    full_well_electrons: float | None = Field(default=None, ge=1, le=1e18)
    """What saturates one pixel."""
    read_noise_electrons: float | None = Field(default=None, ge=0, le=1e18)
    """Standard deviation of one pixel in the dark."""
    quantum_efficiency: float | None = Field(default=None, gt=0, le=1)
    """Electrons for each photon."""
    bits: int | None = Field(default=None, ge=1, le=24)
    """Depth of one pixel's value."""
    overexposure: float = Field(default=1.0, ge=0.01, le=1000)
    """The peak of a bright image over the top of the scale. Above 1, bright pixels saturate."""
    in_training: bool | None = None
    """Draw the camera's noise for every training batch. Unset, it is drawn where light is short:
    on a thermal sensor, and under `source.photons_per_image`."""


class Source(Section):
    """The light that carries each image."""

    photons_per_image: float | None = Field(default=None, ge=1, le=1e30)
    """The most photons that light the display for one image. Unset, as many as fill the camera."""
    bandwidth_nm: NonNegativeFloat = 0.0
    """Full width at half maximum of a Gaussian spectrum. 0 is a single-frequency laser."""


class Display(Section):
    """What shows the images: an amplitude or a phase modulator, by `model.optics.encoding`."""

    kind: Literal["slm", "dmd"] = "slm"
    """A `dmd` makes each amplitude from a square of mirrors, 4 × 4 or more."""
    pitch_um: PositiveFloat | None = None
    """Side of one of its pixels on the input plane, after any relay. Unset, an input pixel's, or
    for a DMD a quarter of that."""
    columns: DevicePixels | None = None
    """Width of the frames that it takes. Unset, that of the input."""
    rows: DevicePixels | None = None
    """Height of those frames. Unset, that of the input."""
    gamma: PositiveFloat = 1.0
    """An amplitude modulator passes a power of (grey/255) to this exponent."""
    two_pi_grey: int = Field(default=256, ge=2, le=256)
    """Greys that span 2π on a phase modulator."""
    delay_rises_with_grey: bool = False
    """The sign of a phase modulator's response."""
    mirror: bool = False
    """Mirror the patterns left to right, for an odd number of reflections before the camera."""
    format: Literal["png", "bmp"] = "png"
    """The patterns' kind of file."""
