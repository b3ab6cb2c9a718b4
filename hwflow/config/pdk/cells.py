"""The devices of a PDK: their ports, and the files that a foundry's cells come from."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hwflow.config.pdk.data import SParameters
from hwflow.config.pdk.quantities import Coordinate, Decibels
from hwflow.config.schema import Section
from hwflow.errors import InputError

MIN_TEETH = 5
"""Fewer grooves than this along a cell's axis are not a grating's teeth."""


class Device(Section):
    """A cell that light enters and leaves by ports."""

    cell: Annotated[str, Field(pattern=r"^[A-Za-z0-9_?$=.,+()-]{1,127}$")]
    """The cell's name."""
    ports_um: tuple[tuple[Coordinate, Coordinate], ...] = ((0, 0),)
    """Each port's `[x, y]` in the cell. A coupler's are north-west, south-west, north-east and
    south-east; a crossing's are west, east, south and north."""
    facing: Literal["east", "west"] = "east"
    """The side on which a guide meets a grating or a terminator."""
    fibre_um: tuple[Coordinate, Coordinate] | None = None
    """Where a grating's fibre goes, as `[x, y]` in the cell. Without it, hwflow takes the cell's
    fibre target or else the middle of its teeth."""
    gds: str | None = None
    """The GDS file that holds the cell, relative to the template or to `package`. Without it,
    hwflow draws a built-in cell to fit the ports."""
    package: Annotated[str, Field(pattern=r"^\w+$")] | None = None
    """An installed Python package whose folder holds `gds`. It is never imported."""
    s_parameters: SParameters | None = None
    """The cell's response. Without it, a built-in cell is simulated and a foundry's is assumed."""
    loss_db: Decibels | None = None
    """This cell's measured loss, which takes the place of its entry in `losses`."""

    @property
    def ports_nm(self) -> list[tuple[int, int]]:
        return [(round(x * 1000), round(y * 1000)) for x, y in self.ports_um]

    def path(self) -> Path:
        """Where `gds` is on this machine."""
        return self.locate(self.gds or "")

    def data_paths(self) -> list[Path]:
        """Where the nominal S-parameters are, and then those of each corner."""
        data = self.s_parameters
        return [self.locate(file) for file in data.files] if data else []

    def locate(self, file: str) -> Path:
        path = Path(file)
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

    def anchored(self, folder: Path) -> Self:
        """The same cell, with paths that do not depend on the working directory."""
        if self.package:
            return self
        gds = self.gds and str(folder / Path(self.gds).expanduser())
        data = self.s_parameters and self.s_parameters.anchored(folder)
        return self.model_copy(update={"gds": gds, "s_parameters": data})


class Cells(Section):
    """The four devices that every chip is made of."""

    coupler: Device
    """A coupler that sends half of the light across."""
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
            data, numbers = getattr(self, role).s_parameters, count + (role == "grating")
            if data and not len(data.ports) == len(set(data.ports)) == numbers:
                raise ValueError(f"{role}.s_parameters.ports must list {numbers} different port(s)")
            if role != "grating" and getattr(self, role).fibre_um:
                raise ValueError(f"only a grating has fibre_um, and it is given for the {role}")
        if self.terminator.loss_db is not None:
            raise ValueError("terminator.loss_db has no meaning, since no light passes one")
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

    def anchored(self, folder: Path) -> Self:
        """The same cells, with paths that do not depend on the working directory."""
        moved = {role: device.anchored(folder) for role, device in self}
        return self.model_copy(update=moved)
