"""A silicon process in numbers: its layers, rules, dimensions, packaging and errors."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from hwflow.config.pdk.quantities import Amount, Decibels, Layer, Length, Rows, Width
from hwflow.config.pdk.stack import StatedGuide
from hwflow.config.schema import Section


class Layers(Section):
    """GDS layers, each as `[layer, datatype]`."""

    silicon: Layer
    """Guides and devices."""
    heater: Layer
    """The resistive film. Without `vias`, it joins the metal wherever the two overlap."""
    metal: Layer
    """The one routing metal."""
    floorplan: Layer
    """The die's outline."""
    text: Layer
    """Lettering, and the names of pads and ports."""
    pad_opening: Layer | None = None
    """Windows in the passivation over pads, if the process has them."""
    grating_etch: Layer | None = None
    """A shallow etch for built-in gratings. Without it their teeth are fully etched."""
    device_outline: Layer | None = None
    """A box round each built-in device."""
    optical_pin: Layer | None = None
    """A SiEPIC pin on each port of a built-in device."""

    @property
    def fibre_target(self) -> Layer | None:
        """Where a process with SiEPIC's pins marks the fibre's place on a grating: FbrTgt."""
        return (81, 0) if self.optical_pin else None

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        roles: dict[Layer, str] = {}
        for role, layer in self:
            if layer and roles.setdefault(layer, role) != role:
                raise ValueError(f"{roles[layer]} and {role} are both {layer[0]}/{layer[1]}")
        return self


class Rules(Section):
    """The least widths and spaces that the process can make."""

    silicon_width_um: Length
    """Narrowest silicon."""
    silicon_space_um: Length
    """Narrowest gap in silicon."""
    heater_width_um: Length
    """Narrowest heater film."""
    heater_space_um: Length
    """Narrowest gap between heaters."""
    metal_width_um: Length
    """Narrowest metal."""
    metal_space_um: Length
    """Narrowest gap in metal."""
    overlap_um: Length
    """Least width and length of a contact between metal and heater."""
    opening_width_um: Length = 10
    """Narrowest pad opening."""
    opening_space_um: Length = 10
    """Narrowest gap between pad openings."""


class Waveguide(Section):
    """The strip guide."""

    wavelength_um: Annotated[float, Field(ge=0.3, le=12)]
    """Wavelength in vacuum."""
    n_eff: Annotated[float, Field(ge=1, le=5)]
    """Effective index, of this guide or of `n_eff_for`."""
    n_eff_for: StatedGuide | None = None
    """The guide that `n_eff` describes. If this guide differs, the solver adds the difference."""
    width_um: Width
    """Width of every guide."""
    bend_radius_um: Annotated[Length, Field(ge=2, le=500)]
    """Radius of the tightest bend."""
    pitch_um: Width
    """Distance between a mesh's wires. A whole fraction of `gratings.pitch_um` packs best."""
    gap_um: Length = 5
    """Least distance, centre to centre, between guides that must not couple."""
    crossing_phase_rad: Annotated[float, Field(ge=-2 * math.pi, le=2 * math.pi)] = 0.0
    """Measured phase of a crossing beyond that of a guide of its length. 0 leaves the model's."""
    coupler_phase_rad: Annotated[float, Field(ge=-math.pi, le=math.pi)] = 0.0
    """Measured phase of a coupler beyond that of a guide of its length. 0 leaves the model's."""


class HeaterFilm(Section):
    """The thermal phase shifter."""

    length_um: Width
    """Length between its contacts."""
    width_um: Width
    """Width of the film."""
    power_per_pi_mw: Amount
    """Power for a phase of π."""
    sheet_ohm: Amount
    """Resistance of a square of the film."""
    clearance_um: Length
    """Least distance from a heater to any guide but its own."""

    @property
    def resistance_ohm(self) -> float:
        return self.sheet_ohm * self.length_um / self.width_um

    @property
    def amperes_at_pi(self) -> float:
        return math.sqrt(self.power_per_pi_mw / 1000 / self.resistance_ohm)


class Metal(Section):
    """The routing metal."""

    sheet_ohm: Amount
    """Resistance of a square."""
    max_current_ma_per_um: Amount
    """Current that each µm of a trace's width may carry."""


class Pads(Section):
    """Bond pads, and what the package can reach."""

    width_um: Width
    """Size of a pad along its row."""
    height_um: Width
    """Size of a pad across its row."""
    pitch_um: Width
    """Least distance between centres in a row. Rows leave the same gap between them."""
    opening_inset_um: Length = 2.5
    """How far the opening lies inside the metal."""
    max_rows: Rows
    """Most rows of pads beside one layer, or along one edge."""
    inside_die: bool
    """True if pads may lie anywhere (flip-chip); false keeps them on the north and south edges."""
    max_current_ma: Amount
    """Current that one pad and its bond may carry."""
    bond_ohm: Amount
    """Resistance from a ground pad to the package's ground."""


class Fibres(Section):
    """The fibre arrays that can meet a die."""

    pitch_um: Width
    """Distance between the fibres of a row."""
    max_rows: Rows
    """Most rows in one fibre array."""
    row_pitch_um: Length
    """Distance between rows."""
    pad_clearance_um: Length
    """Least distance from a grating to a pad."""


class Gratings(Fibres):
    """Grating couplers, and the fibre arrays that can meet them."""

    period_um: Annotated[Length, Field(ge=0.1, le=10)]
    """Period of the built-in grating, half of it etched."""


class Die(Section):
    """The area that a chip may take, and the heat that it may give."""

    max_width_mm: Annotated[float, Field(ge=0.1, le=300)]
    """Largest size along the guides."""
    max_height_mm: Annotated[float, Field(ge=0.1, le=300)]
    """Largest size across them."""
    margin_um: Length
    """Empty border inside the outline."""
    fixed_size: bool = False
    """True if the outline is always the largest size; false shrinks it to its content."""
    max_power_mw: Annotated[float, Field(ge=1, le=1e7)] = 10_000
    """The heat that the die's mount can carry away. No reading on a bench draws more."""


class Losses(Section):
    """Insertion losses. A bend or a built-in device that simulates to more has that loss."""

    guide_db_per_cm: Decibels
    """Loss of a guide, straight or bent."""
    bend_db: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Loss of each 90° that a guide turns, beyond that of its length."""
    coupler_db: Decibels
    """Loss of a coupler, beyond that of a guide of its length."""
    crossing_db: Decibels
    """Loss of a crossing, beyond that of a guide of its length."""
    grating_db: Decibels
    """Loss between a fibre and a guide."""


class Variation(Section):
    """How a made and driven chip departs from its drawing."""

    coherence_length_mm: Amount
    """A guide of length L has a random phase of variance 2L over this length."""
    coupler_imbalance: Annotated[float, Field(ge=0, le=0.25)]
    """Standard deviation of the share of power that a coupler sends across (nominally 0.5)."""
    thermal_crosstalk: Annotated[float, Field(ge=0, le=1)] | None = None
    """Measured share of a heater's phase on the next guide. The simulated crosstalk at every
    distance is scaled to match it."""
    width_sigma_nm: Annotated[float, Field(ge=0, le=20)] = 1.132
    """Standard deviation of a guide's width from place to place on a die."""
    thickness_sigma_nm: Annotated[float, Field(ge=0, le=10)] = 0.585
    """The same for its thickness."""
    correlation_length_mm: Amount = 10
    """The distance over which both stay alike."""
    chip_width_sigma_nm: Annotated[float, Field(ge=0, le=20)] = 5.0
    """Standard deviation of the width from one chip to the next."""
    chip_thickness_sigma_nm: Annotated[float, Field(ge=0, le=10)] = 3.0
    """The same for the thickness."""
    power_per_pi_sigma: Annotated[float, Field(ge=0, le=0.1)] = 0.01
    """Standard deviation of each heater's Pπ, as a share of it."""
    resistance_sigma: Annotated[float, Field(ge=0, le=0.1)] = 0.01
    """The same for its resistance."""
    port_loss_sigma_db: Annotated[float, Field(ge=0, le=5)] = 0.3
    """Standard deviation of each port's loss."""
    dac_bits: Annotated[int, Field(ge=1, le=32)]
    """Resolution of a heater's voltage, over the range that reaches 2π."""
    laser_power_mw: Amount
    """Optical power of a layer's laser or, with no encoder, the mean of all its ports together."""
    receiver_noise_nw: Annotated[float, Field(ge=0, le=1e9)]
    """Standard deviation of one reading of a detector, as optical power."""
