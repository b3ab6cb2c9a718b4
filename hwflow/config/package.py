"""The schema of a package: where a die's pads and fibre arrays are, or may be."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hwflow.config.files import locate, read_yaml
from hwflow.config.pdk import Pdk
from hwflow.config.pdk.quantities import Coordinate, Length
from hwflow.config.pdk.sections import Die, Fibres, Pads
from hwflow.config.schema import Section, Template, validate

_PDK_SECTIONS = {"pads": "pads", "die": "die", "fibres": "gratings"}
"""The section of a PDK whose keys each section of a package replaces."""


class Positions(Section):
    """The fixed places of pads and fibres, measured from the centre of the die."""

    pads_per_row: Annotated[int, Field(ge=2, le=10_000)]
    """Pads in the north row, and as many in the south row, at `pads.pitch_um`."""
    first_pad_x_um: Coordinate
    """The centre of the westmost pad of each row."""
    pad_y_um: Length
    """How far north and south the centres of the two rows lie."""
    fibres_per_side: Annotated[int, Field(ge=3, le=1000)]
    """Fibres in the west array, and as many in the east one. The outer two are for a loopback."""
    first_fibre_y_um: Coordinate
    """The southmost fibre of each array. The others follow at `fibres.pitch_um`."""
    fibre_x_um: Annotated[Coordinate, Field(gt=0)]
    """How far west and east the two arrays' light meets the gratings."""


class Package(Template):
    """What joins a die to its fibres and its drivers."""

    die: Die
    """The area that a chip may take, in place of the PDK's `die`."""
    pads: Pads
    """Bond pads, in place of the PDK's `pads`."""
    fibres: Fibres
    """The arrays at the west and east edges, in place of the same keys of the PDK's `gratings`."""
    positions: Positions | None = None
    """Where pads and fibres must be. Without it, they lie on their pitches wherever suits."""
    origin: Literal["corner", "centre"] = "corner"
    """Whether the layout's origin is the die's south-west corner or its centre."""
    top_cell: Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,127}$")] = "CHIP"
    """The name of the layout's top cell."""

    @model_validator(mode="after")
    def _positions_are_on_the_die(self) -> Self:
        if not (at := self.positions):
            return self
        pads, fibres = self.pads, self.fibres
        if not self.die.fixed_size or pads.inside_die or pads.max_rows > 1 or fibres.max_rows > 1:
            raise ValueError(
                "positions needs die.fixed_size: true, pads.inside_die: false, "
                "pads.max_rows: 1 and fibres.max_rows: 1"
            )
        last_pad_um = at.first_pad_x_um + (at.pads_per_row - 1) * pads.pitch_um
        last_fibre_um = at.first_fibre_y_um + (at.fibres_per_side - 1) * fibres.pitch_um
        pads_reach_um = max(-at.first_pad_x_um, last_pad_um) + pads.width_um / 2
        half_width_um, half_height_um = 500 * self.die.max_width_mm, 500 * self.die.max_height_mm
        if at.pad_y_um + pads.height_um / 2 > half_height_um:
            raise ValueError("positions.pad_y_um puts the pads outside the die")
        if max(-at.first_fibre_y_um, last_fibre_um) > half_height_um:
            raise ValueError("positions.first_fibre_y_um and fibres_per_side pass the die's edge")
        if not pads_reach_um < at.fibre_x_um < half_width_um:
            raise ValueError("positions.fibre_x_um must lie between the last pad and the edge")
        return self


def load_package(name_or_path: str | Path) -> Package:
    """Read and check a package: where a die's pads and fibres are, or may be.

    Args:
        name_or_path: A bundled package's name, or a YAML file.

    Example:
        >>> from hwflow.config.package import load_package
        >>> load_package("cornerstone-62").positions.pads_per_row
        31
    """
    path = locate(name_or_path, "package_templates")
    return validate(Package, read_yaml(path), str(path))


def in_package(pdk: Pdk, package: Package) -> Pdk:
    """A copy of a PDK whose die, pads and fibres are those of a package.

    Args:
        pdk: The process.
        package: The package, which the result keeps as its `package`.

    Example:
        >>> from hwflow.config.package import in_package, load_package
        >>> from hwflow.config.pdk import load_pdk
        >>> in_package(load_pdk("cornerstone-220"), load_package("cornerstone-62")).pads.max_rows
        1
    """
    values, replaced, sources = pdk.model_dump(), set(), {}
    assumed = package.assumed_values()
    for own, section in _PDK_SECTIONS.items():
        for key, value in getattr(package, own):
            values[section][key] = value
            replaced |= {section, f"{section}.{key}"}
            if f"{own}.{key}" not in assumed:
                source = package.sources.get(f"{own}.{key}") or package.sources.get(own, "")
                sources[f"{section}.{key}"] = source
    values["sources"] = {key: text for key, text in pdk.sources.items() if key not in replaced}
    values["sources"] |= sources
    packaged = validate(Pdk, values, f"{pdk.name} in the package {package.name}")
    packaged._package = package
    return packaged
