"""The schema of a silicon photonics process."""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hwflow.config.files import locate, read_yaml
from hwflow.config.schema import Section, Template, validate
from hwflow.errors import InputError


def _on_grid(value_um: float) -> float:
    if abs(value_um * 1000 - round(value_um * 1000)) > 1e-6:
        raise ValueError("must be a whole number of nanometres, written in µm")
    return value_um


def _even(value_um: float) -> float:
    if round(value_um * 1000) % 2:
        raise ValueError("must be an even number of nanometres, so that its half is on the grid")
    return value_um


Coordinate = Annotated[float, Field(ge=-1e5, le=1e5), AfterValidator(_on_grid)]
Length = Annotated[float, Field(ge=0.01, le=1e4), AfterValidator(_on_grid)]
Width = Annotated[Length, AfterValidator(_even)]
Amount = Annotated[float, Field(ge=1e-4, le=1e5)]
Decibels = Annotated[float, Field(ge=0, le=30)]
Rows = Annotated[int, Field(ge=1, le=16)]
LayerNumber = Annotated[int, Field(ge=0, le=65535)]
Layer = tuple[LayerNumber, LayerNumber]


class Layers(Section):
    """GDS layers, each as `[layer, datatype]`."""

    silicon: Layer
    """Guides and devices."""
    heater: Layer
    """The resistive film. It joins the metal wherever the two overlap."""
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
    """Effective index at that wavelength."""
    width_um: Width
    """Width of every guide."""
    bend_radius_um: Annotated[Length, Field(ge=2, le=500)]
    """Radius of the tightest bend."""
    pitch_um: Width
    """Distance between a mesh's wires. A whole fraction of `gratings.pitch_um` packs best."""
    gap_um: Length = 5
    """Least distance, centre to centre, between guides that must not couple."""
    crossing_phase_rad: Annotated[float, Field(ge=-2 * math.pi, le=2 * math.pi)] = 0.0
    """Phase that a crossing adds beyond that of a guide of its length."""
    coupler_phase_rad: Annotated[float, Field(ge=-math.pi, le=math.pi)] = 0.0
    """Phase that a coupler adds beyond that of a guide of its length. Idle guides match it."""


class Heater(Section):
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
    """Most rows of signal pads beside one layer."""
    inside_die: bool
    """True if pads may lie anywhere (flip-chip); false keeps them on the north and south edges."""
    max_current_ma: Amount
    """Current that one pad and its bond may carry."""
    bond_ohm: Amount
    """Resistance from a ground pad to the package's ground."""


class Gratings(Section):
    """Grating couplers, and the fibre arrays that can meet them."""

    pitch_um: Width
    """Distance between the fibres of a row."""
    max_rows: Rows
    """Most rows in one fibre array."""
    row_pitch_um: Length
    """Distance between rows."""
    pad_clearance_um: Length
    """Least distance from a grating to a pad."""
    period_um: Annotated[Length, Field(ge=0.1, le=10)]
    """Period of the built-in grating, half of it etched."""


class Die(Section):
    """The area that a chip may take."""

    max_width_mm: Annotated[float, Field(ge=0.1, le=300)]
    """Largest size along the guides."""
    max_height_mm: Annotated[float, Field(ge=0.1, le=300)]
    """Largest size across them."""
    margin_um: Length
    """Empty border inside the outline."""
    fixed_size: bool = False
    """True if the outline is always the largest size; false shrinks it to its content."""


class Losses(Section):
    """Insertion losses."""

    guide_db_per_cm: Decibels
    """Loss of a guide, straight or bent."""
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
    thermal_crosstalk: Annotated[float, Field(ge=0, le=1)]
    """Share of a heater's phase that appears on each neighbouring guide."""
    dac_bits: Annotated[int, Field(ge=1, le=32)]
    """Resolution of a heater's voltage, over the range that reaches 2π."""
    laser_power_mw: Amount
    """Mean optical power that a layer's modulators launch, all ports together."""
    receiver_noise_nw: Annotated[float, Field(ge=0, le=1e9)]
    """Standard deviation of one reading of a detector, as optical power."""


class Device(Section):
    """A cell that light enters and leaves by ports."""

    cell: Annotated[str, Field(pattern=r"^[A-Za-z0-9_?$]{1,127}$")]
    """The cell's name."""
    ports_um: tuple[tuple[Coordinate, Coordinate], ...] = ((0, 0),)
    """Each port's `[x, y]` in the cell. A coupler's are north-west, south-west, north-east and
    south-east; a crossing's are west, east, south and north."""
    facing: Literal["east", "west"] = "east"
    """The side on which a guide meets a grating or a terminator."""
    gds: str | None = None
    """The GDS file that holds the cell, relative to the template or to `package`. Without it,
    hwflow draws a built-in cell to fit the ports."""
    package: Annotated[str, Field(pattern=r"^\w+$")] | None = None
    """An installed Python package whose folder holds `gds`. It is never imported."""

    @property
    def ports_nm(self) -> list[tuple[int, int]]:
        return [(round(x * 1000), round(y * 1000)) for x, y in self.ports_um]

    def path(self) -> Path:
        """Where `gds` is on this machine."""
        path = Path(self.gds or "")
        if self.package:
            spec = find_spec(self.package)
            if spec is None or not spec.submodule_search_locations:
                raise InputError(
                    f"The cell {self.cell} is in the package {self.package}, which is not "
                    f"installed. Run: pip install --no-deps {self.package}"
                )
            path = Path(spec.submodule_search_locations[0]) / path
        if not path.is_file():
            raise InputError(f"The PDK takes the cell {self.cell} from {path}, which is missing.")
        return path


class Cells(Section):
    """The four devices that every chip is made of."""

    coupler: Device
    """A 50:50 coupler, [[1, i], [i, 1]]/√2."""
    crossing: Device
    """Two guides that cross at right angles."""
    grating: Device
    """A coupler to a fibre."""
    terminator: Device
    """An absorber for an unused port."""

    @model_validator(mode="after")
    def _ports_line_up(self) -> Self:
        for role, count in ("coupler", 4), ("crossing", 4), ("grating", 1), ("terminator", 1):
            if len(getattr(self, role).ports_um) != count:
                raise ValueError(f"{role}.ports_um must list {count} [x, y] pair(s)")
        (left, top), _, _, (right, bottom) = corners = self.coupler.ports_nm
        box = [(left, top), (left, bottom), (right, top), (right, bottom)]
        if corners != box or left >= right or top <= bottom or (top - bottom) % 2:
            raise ValueError(
                "coupler.ports_um must be the north-west, south-west, north-east and south-east "
                "corners of a rectangle, an even number of nanometres high"
            )
        (west, y), _, (x, _), _ = ends = self.crossing.ports_nm
        arm = x - west
        if arm <= 0 or ends != [(x - arm, y), (x + arm, y), (x, y - arm), (x, y + arm)]:
            raise ValueError(
                "crossing.ports_um must be the west, east, south and north ends of four equal arms"
            )
        return self


class Pdk(Template):
    """A silicon process and its packaging."""

    layers: Layers
    """GDS layers."""
    rules: Rules
    """Design rules."""
    waveguide: Waveguide
    """The strip guide."""
    heater: Heater
    """The thermal phase shifter."""
    metal: Metal
    """The routing metal."""
    pads: Pads
    """Bond pads."""
    gratings: Gratings
    """Grating couplers and fibre arrays."""
    die: Die
    """The area that a chip may take."""
    losses: Losses
    """Insertion losses."""
    variation: Variation
    """Errors of a made chip."""
    cells: Cells
    """The devices that are drawn by default."""
    foundry_cells: Cells | None = None
    """The foundry's own devices."""
    use_foundry_cells: bool = False
    """Draw `foundry_cells` in place of `cells`."""

    @property
    def devices(self) -> Cells:
        """The cells in use."""
        return self.foundry_cells if self.use_foundry_cells and self.foundry_cells else self.cells

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        guide, rules, pads = self.waveguide, self.rules, self.pads
        contact_um = max(self.heater.width_um, rules.overlap_um)
        lane_um = 4 * guide.bend_radius_um + guide.gap_um
        window_um = max(rules.opening_width_um + 2 * pads.opening_inset_um, rules.metal_width_um)
        least = {
            "waveguide.width_um": (guide.width_um, rules.silicon_width_um),
            "waveguide.gap_um": (guide.gap_um, guide.width_um + rules.silicon_space_um),
            "waveguide.pitch_um": (
                guide.pitch_um,
                max(lane_um, self.heater.clearance_um + (contact_um + guide.width_um) / 2),
            ),
            "heater.width_um": (self.heater.width_um, rules.heater_width_um),
            "heater.length_um": (self.heater.length_um, rules.metal_space_um),
            "pads.pitch_um": (pads.pitch_um, pads.width_um + rules.metal_space_um),
            "pads.width_um": (pads.width_um, window_um),
            "pads.height_um": (pads.height_um, window_um),
            "gratings.pitch_um": (self.gratings.pitch_um, lane_um),
        }
        if not (self.devices.grating.gds or self.layers.grating_etch):
            tooth_um = max(rules.silicon_width_um, rules.silicon_space_um)
            least["gratings.period_um"] = self.gratings.period_um, 2 * tooth_um + 0.01
        problems = [
            f"{key} is {value:g}, but the other settings need at least {needed:g}"
            for key, (value, needed) in least.items()
            if value < needed - 1e-9
        ]
        if self.use_foundry_cells and not self.foundry_cells:
            problems.append("use_foundry_cells is true, but there is no foundry_cells section")
        if problems:
            raise ValueError("; ".join(problems))
        return self


def load_pdk(name_or_path: str | Path) -> Pdk:
    """Read a bundled template by name, or a user's file."""
    path = locate(name_or_path, "pdk_templates")
    pdk = validate(Pdk, read_yaml(path), str(path))
    sections = {"cells": pdk.cells, "foundry_cells": pdk.foundry_cells}
    anchored = {key: _anchor(cells, path.parent) for key, cells in sections.items() if cells}
    return pdk.model_copy(update=anchored)


def _anchor(cells: Cells, folder: Path) -> Cells:
    """Make the paths of GDS files independent of the working directory."""
    moved = {
        role: device.model_copy(update={"gds": str(folder / Path(device.gds).expanduser())})
        for role, device in cells
        if device.gds and not device.package
    }
    return cells.model_copy(update=moved)
