"""The settings of a stack of phase masks: its geometry, its levels and its files."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from hwflow.config.convolution import Convolution
from hwflow.config.instruments import Camera, Source
from hwflow.config.schema import Section

MAX_SIDE = 4096
MAX_LAYERS = 64
MAX_LEVELS = 256
MAX_TILT_MRAD = 200

Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Gap = Annotated[float, Field(gt=0, le=1e8)]
Oversample = Annotated[int, Field(ge=1, le=8)]
MaskFormat = Literal["png", "tiff", "stl", "dxf", "slm"]


class PlateErrors(Section):
    """How far each made and mounted mask may be off. Errors are uniform within ± these bounds."""

    lateral_um: NonNegativeFloat = 0.0
    """Shift across the beam, along x and along y."""
    axial_um: NonNegativeFloat = 0.0
    """Shift along the beam."""
    depth: float = Field(default=0.0, ge=0, lt=1)
    """Error of each relief's own depth, as a share of it."""
    shared_depth: float | None = Field(default=None, ge=0, lt=1)
    """A further error of depth that all plates share, as from a wrong index or etch rate. Unset,
    its bound is that of `depth`."""
    tilt_mrad: float = Field(default=0.0, ge=0, le=MAX_TILT_MRAD)
    """Angle by which each mask turns the beam, along x and along y: from a wedged substrate, a
    tilted reflective modulator or, at the first mask, the source's pointing."""
    reflectance: float = Field(default=0.0, ge=0, le=0.5)
    """Share of the power that each face of a plate reflects, 0.035 for bare silica. The light that
    is reflected twice interferes with the beam, at a drawn phase."""
    absorption: float = Field(default=0.0, ge=0, lt=1)
    """The most of the power that one wave of relief absorbs, beyond the process's `extinction`.
    All plates share one draw, from zero to this."""


class Optics(Section):
    """An input plane, phase masks and a detector plane, all on one grid of square pixels."""

    size: Side | tuple[Side, Side] = 64
    """Pixels along a side of each mask, or [rows, columns]."""
    layers: int = Field(default=3, ge=1, le=MAX_LAYERS)
    """Number of masks."""
    wavelength_um: PositiveFloat = 0.532
    """Wavelength in vacuum."""
    other_wavelengths_um: tuple[PositiveFloat, ...] = Field(default=(), max_length=31)
    """Train at these too, on one set of heights and the material's dispersion. Images and fields
    are given for each wavelength, and a camera or a detector sees their mean."""
    relief_depth_um: PositiveFloat | None = None
    """Train heights between zero and this, where otherwise phases wrap at one wave. Unset, with
    other wavelengths, it is one wave of the longest."""
    pitch_um: PositiveFloat = Field(default=8.0, le=1e5)
    """Side of a pixel."""
    spacing_um: Gap | tuple[Gap, ...] = 3000.0
    """Distance between planes: one value, or one for each gap from the input to the detector."""
    trained_gaps_um: tuple[Gap, Gap] | None = None
    """Train each gap too, from `spacing_um`, between this shortest and this longest distance."""
    oversample: Oversample = 1
    """Samples along a pixel's side as training starts. At 1 a pixel is a point; above, a flat
    square. Fine-tuning takes more where the made plates would behave otherwise."""
    convolution: Convolution | None = None
    """Put one mask in the Fourier plane of two lenses, in place of a stack. `size`, `layers` and
    `spacing_um` then follow from it, and `input_size` and `binning` count input pixels."""
    initial_phase_rad: NonNegativeFloat = 0.1
    """Standard deviation of the phases before training. β-Lasso needs them near zero."""
    initial_lenslets: Side | None = None
    """Start the first mask as an array of lenses this many pixels wide, focused on the detector,
    which then sees the spectrum of each patch of the image. Each tile's array is offset."""
    encoding: Literal["amplitude", "phase"] = "amplitude"
    """What a grey value sets in the input field."""
    phase_range_rad: PositiveFloat = math.pi
    """Phase of a white input pixel, under phase encoding."""
    input_size: Side | None = None
    """Pixels along the longer side of the image on the aperture. By default it fills its tile."""
    output_size: Side | None = None
    """Pixels along the longer side of a target image on the last plane. Light beside it is free.
    By default it is `input_size`, or else the image fills the plane."""
    input_tiles: PositiveInt = 1
    """Copies of the image along each side of the aperture."""
    normalize_contrast: bool = False
    """Bring each image to a mean of 0.5 and a standard deviation of 0.25 before it is shown."""
    readout: Literal["hybrid", "detectors", "differential"] = "hybrid"
    """A camera and one linear layer, one detector a class, or two. A cascade uses the camera."""
    binning: PositiveInt = 1
    """Mask pixels along the side of one camera pixel. A cascade's mesh has a port for each."""
    response: Literal["linear", "sqrt"] = "linear"
    """The camera's reading as a function of intensity."""
    detector_size: PositiveInt | None = None
    """Pixels along the side of a class detector. By default, half the distance between two."""
    efficiency_weight: NonNegativeFloat = 0.0
    """Weight in the loss of −log(share of the input light that is detected)."""
    errors: PlateErrors = PlateErrors()
    """Errors drawn anew for each training batch, so that the design tolerates them."""
    camera: Camera | None = None
    """The camera or the class detectors. A flow with masks has one unless it is set to null, which
    reads the light with no noise."""
    source: Source = Source()
    """The light that carries each image."""

    @property
    def shape(self) -> tuple[int, int]:
        return (self.size, self.size) if isinstance(self.size, int) else self.size

    @property
    def wavelengths_um(self) -> tuple[float, ...]:
        return (self.wavelength_um, *self.other_wavelengths_um)

    @property
    def gaps_um(self) -> tuple[float, ...]:
        if isinstance(self.spacing_um, tuple):
            return self.spacing_um
        return (self.spacing_um,) * (self.layers + 1)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        rows, columns = self.shape
        # Behind lenses, the input and the camera have grids of their own.
        own_grids = self.convolution is not None
        shortest_um, longest_um = self.trained_gaps_um or (0, math.inf)
        checks = {
            "other_wavelengths_um are in micrometres, and must suit the pixels and differ": (
                all(0.01 <= each <= 10 * self.pitch_um for each in self.other_wavelengths_um)
                and len(set(self.wavelengths_um)) == len(self.wavelengths_um)
            ),
            "trained_gaps_um must be a shorter and a longer distance, with spacing_um between": (
                shortest_um < longest_um
                and all(shortest_um <= gap_um <= longest_um for gap_um in self.gaps_um)
            ),
            "convolution takes no other_wavelengths_um, relief_depth_um or trained_gaps_um": not (
                own_grids
                and (self.other_wavelengths_um or self.relief_depth_um or self.trained_gaps_um)
            ),
            f"wavelength_um is in micrometres, and {self.wavelength_um:g} does not suit pixels of "
            f"{self.pitch_um:g} µm (green light is 0.532)": (
                0.01 <= self.wavelength_um <= 10 * self.pitch_um
            ),
            f"spacing_um needs one value, or {self.layers + 1}: one before each mask and one "
            "before the detector": len(self.gaps_um) == self.layers + 1,
            f"binning ({self.binning}) must divide size ({rows} × {columns})": (
                own_grids or rows % self.binning == columns % self.binning == 0
            ),
            f"input_tiles × input_size must fit in size ({rows} × {columns})": (
                own_grids or self.input_tiles * (self.input_size or 1) <= min(rows, columns)
            ),
            f"size × oversample may be at most {MAX_SIDE}": (
                own_grids or max(rows, columns) * self.oversample <= MAX_SIDE
            ),
        }
        if problems := [message for message, holds in checks.items() if not holds]:
            raise ValueError("; ".join(problems))
        return self


class Quantize(Section):
    """The heights that a mask may take, and the fine-tuning that fits the network to them."""

    levels: int = Field(default=8, ge=2, le=MAX_LEVELS)
    """Number of evenly spaced levels over one wave of delay, or over `relief_depth_um`."""
    heights_um: tuple[NonNegativeFloat, ...] | None = Field(
        default=None, min_length=2, max_length=MAX_LEVELS
    )
    """Measured heights of uneven levels above the lowest, rising from 0. Give this or `levels`."""
    epochs: int | None = Field(default=None, ge=0, le=10_000)
    """Epochs of fine-tuning with rounded phases. Unset, there is some only where rounding costs
    accuracy. With 0, phases are only rounded."""
    learning_rate: PositiveFloat = 0.02
    """Adam's learning rate in that fine-tuning. With `epochs` unset, later rounds raise it to a
    sixteenth of the step between levels."""
    oversample: Oversample | None = None
    """Samples along a pixel's side in fine-tuning. Unset, as few as follow the made plates."""

    @property
    def count(self) -> int:
        return len(self.heights_um) if self.heights_um else self.levels

    @model_validator(mode="after")
    def _heights_rise(self) -> Self:
        heights = list(self.heights_um or [0])
        if heights[0] != 0 or heights != sorted(set(heights)):
            raise ValueError("heights_um must start at 0 and rise")
        return self

    @model_validator(mode="after")
    def _levels_suit_heights(self) -> Self:
        # A run's flow.yaml spells out every key, whichever of the two its user gave.
        is_spelled_out = self.model_fields_set == set(type(self).model_fields)
        if "levels" in self.model_fields_set and self.levels != self.count and not is_spelled_out:
            raise ValueError(
                f"levels is {self.levels}, and heights_um lists {self.count}: give only one of them"
            )
        return self


class MaskExport(Section):
    """How the masks are written."""

    formats: tuple[MaskFormat, ...] = Field(default=("png",), min_length=1)
    """What `export-masks` writes. Under the `slm` process, the default is `slm`."""
    scheme: Literal["auto", "binary", "levels"] = "auto"
    """masks.gds holds n etch masks for 2ⁿ levels, or a layer a level; auto prefers the first."""
    tone: Literal["etch", "keep"] = "etch"
    """Whether the polygons of a binary mask cover what is etched or what is protected."""
    mirror: bool = False
    """Draw GDS, DXF and bitmaps as seen through the substrate, not facing the relief."""
    bits: Literal[8, 16] | None = None
    """Depth of PNG and TIFF files. By default 16, or 8 where `grey_table` stops at 255."""
    grey_table: Path | None = None
    """CSV of the writer's measured `grey,depth_um`. Without it, grey is proportional to height."""
    slm_table: Path | None = None
    """CSV of the modulator's measured `grey,phase_rad` (delay). Without it, 256 greys span 2π, and
    delay falls as grey rises."""
    frame: bool = True
    """Give each STL a frame, with a key that shows which way round the plate goes."""
    die_mm: float = Field(default=5.0, gt=0, le=300)
    """Side of each plate's die in masks.gds. It grows by whole millimetres to hold the marks."""
    dicing_lane_um: float = Field(default=100.0, ge=1, le=10_000)
    """Width of the saw's lanes between the dies."""
    readback_oversample: Oversample = 4
    """Samples along a pixel's side when `verify` propagates through the written relief."""


class MaskSweep(Section):
    """Monte Carlo trials of the masks' errors, one kind at a time, uniform within ± each bound."""

    lateral_px: tuple[PositiveFloat, ...] = (0.25, 0.5, 1.0)
    """Bounds of each mask's shift along x and along y, in pixels."""
    axial_share: tuple[Annotated[float, Field(gt=0, le=0.1)], ...] = (0.01, 0.05)
    """Bounds of each mask's shift along the beam, as shares of the shortest gap."""
    depth: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.05, 0.15)
    """Bounds of the error of depth, as shares of it: for each plate alone, then shared by all."""
    tilt_px: tuple[PositiveFloat, ...] = (0.25, 1.0)
    """Bounds of each mask's tilt, as the pixels by which it moves the beam over the longest gap."""
    reflectance: tuple[Annotated[float, Field(gt=0, le=0.5)], ...] = (0.035, 0.1)
    """Shares of the power that each face of a plate reflects. Thin masks have no faces."""
    absorption: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.2, 0.6)
    """Bounds of the further share of the power that one wave of relief absorbs."""
    bandwidth_share: tuple[Annotated[float, Field(gt=0, le=0.5)], ...] = (0.01, 0.05)
    """Bandwidths of the source, as shares of its wavelength."""
    photon_share: tuple[Annotated[float, Field(gt=0, le=1)], ...] = (0.1, 0.01, 0.001)
    """Photon budgets, as shares of the light that the design uses."""
    noise_share: tuple[Annotated[float, Field(gt=0, le=1)], ...] = (0.001, 0.01, 0.03)
    """Read noises of the camera, as shares of its full well."""
    bits: tuple[Annotated[int, Field(ge=1, le=24)], ...] = (8, 6, 4)
    """Depths of a reading."""
    overexposure: tuple[Annotated[float, Field(gt=1, le=1000)], ...] = (2.0, 8.0)
    """Peaks of a bright image over the top of the camera's scale."""
    trials: int = Field(default=20, ge=2, le=1_000_000)
    """Trials at each bound."""
