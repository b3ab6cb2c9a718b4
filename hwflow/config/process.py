"""The schema of a process that makes phase masks."""

import math
from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from hwflow.config.files import expand_home, locate, read_yaml
from hwflow.config.instruments import DevicePixels
from hwflow.config.schema import Section, Template, validate
from hwflow.errors import InputError


class Material(Section):
    """A transparent material. Give its index by Sellmeier's formula or by Cauchy's."""

    name: str
    """The name that messages and sheets show."""
    sellmeier: tuple[tuple[float, float], ...] = ()
    """Pairs [B, C] of n² = 1 + Σ Bλ²/(λ² − C), with λ in µm."""
    cauchy: tuple[float, ...] = Field((), max_length=8)
    """Terms [A, B, ...] of n = A + B/λ² + ..., with λ in µm. One term is a constant index."""
    valid_um: tuple[PositiveFloat, PositiveFloat] | None = None
    """Shortest and longest wavelength at which the formula holds. Others are refused."""
    extinction: float = Field(0.0, ge=0, le=1)
    """κ, the imaginary part of the index: power falls as exp(−4πκ·thickness/λ)."""

    @model_validator(mode="after")
    def _has_one_formula(self) -> Self:
        if bool(self.sellmeier) == bool(self.cauchy):
            raise ValueError("give either sellmeier or cauchy")
        return self

    def index(self, wavelength_um: float) -> float:
        """The refractive index at a vacuum wavelength."""
        shortest, longest = self.valid_um or (0, math.inf)
        if not shortest <= wavelength_um <= longest:
            raise InputError(
                f"The index of {self.name} is known from {shortest:g} to {longest:g} µm, not at "
                f"{wavelength_um:g} µm. Change model.optics.wavelength_um or the process."
            )
        square = wavelength_um**2
        if self.cauchy:
            index = sum(term / square**power for power, term in enumerate(self.cauchy))
        else:
            terms = (b * square / (square - c) if square != c else 0 for b, c in self.sellmeier)
            index = math.sqrt(max(1 + sum(terms), 0))
        if not 1 <= index <= 20:
            raise InputError(
                f"The formula of {self.name} gives an index of {index:g} at {wavelength_um:g} µm. "
                "Check the process's coefficients, which take wavelengths in µm."
            )
        return index


class Modulator(Section):
    """A phase-only spatial light modulator. Relative paths start at the process's own file."""

    pitch_um: PositiveFloat
    """Side of one of its pixels. A mask's pixel is a whole number of them."""
    columns: DevicePixels
    """Width of the frames that it takes."""
    rows: DevicePixels
    """Height of those frames."""
    fill_factor: float = Field(1.0, gt=0.5, le=1)
    """Share of its area that delays the light. The rest passes the light unchanged."""
    efficiency: float = Field(1.0, gt=0, le=1)
    """Share of the power that it returns or passes."""
    bits: int = Field(8, ge=4, le=16)
    """Depth of a frame."""
    two_pi_grey: PositiveFloat | None = None
    """Greys that span 2π at the design's wavelength, if the response is straight. Unset, all."""
    delay_rises_with_grey: bool = False
    """The sign of that straight response."""
    table: Path | None = None
    """CSV of the measured `grey,phase_rad` (delay), in place of the straight response."""
    flatness_map: Path | None = None
    """The maker's correction, an image of a frame's size whose full range is 2π. It is added to
    every frame, in the sense in which greys rise."""
    mirrored_masks: tuple[PositiveInt, ...] = ()
    """The masks, counted from 1, that have an odd number of reflections between them and the
    camera. Their frames are mirrored left to right."""

    @model_validator(mode="after")
    def _has_one_response(self) -> Self:
        if self.two_pi_grey and self.table:
            raise ValueError("give two_pi_grey or table, not both")
        return self


class Process(Template):
    """A way of making a relief on a flat substrate, and its limits."""

    material: Material
    """What the relief is made of."""
    substrate: Material | None = None
    """What carries the relief, if it is another material."""
    substrate_um: NonNegativeFloat = 0.0
    """Thickness under the relief's lowest level."""
    ambient_index: float = Field(1.0, ge=1)
    """Index of what fills the gaps."""
    thin: bool = False
    """Treat masks as having no thickness, as suits a modulator but no solid plate."""
    reflectance: float | None = Field(None, ge=0, lt=1)
    """Share of the power that each face of a plate reflects, if it is coated. Unset, Fresnel's."""
    modulator: Modulator | None = None
    """The device, where the masks are shown on a spatial light modulator."""
    min_feature_um: NonNegativeFloat = 0.0
    """Smallest pixel."""
    max_aspect_ratio: PositiveFloat | None = None
    """Greatest depth of the relief over the width of a pixel."""
    max_levels: int | None = Field(None, ge=2)
    """Most levels."""
    max_side_mm: PositiveFloat | None = None
    """Longest side of a mask."""

    @model_validator(mode="after")
    def _modulator_is_a_thin_delay(self) -> Self:
        if self.modulator and not (self.thin and self.substrate_um == 0):
            raise ValueError("a modulator needs thin: true, and no substrate_um")
        return self


def is_modulator(name_or_path: str) -> bool:
    """Whether a process's masks are shown on a device, and so never etched."""
    try:
        return name_or_path == "slm" or load_process(name_or_path).modulator is not None
    except InputError:
        return False  # The step that needs the process explains what is wrong with it.


def load_process(name_or_path: str | Path) -> Process:
    """Read a bundled template by name, or a user's file."""
    path = locate(name_or_path, "pdk_templates")
    values = read_yaml(path)
    if isinstance(device := values.get("modulator"), dict):
        for key in ("table", "flatness_map"):
            if isinstance(written := device.get(key), str):
                device[key] = (path.parent / expand_home(written)).resolve()
    return validate(Process, values, str(path))
