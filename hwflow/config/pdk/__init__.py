"""The schema of a silicon photonics process."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import PrivateAttr, model_validator

from hwflow.config.files import locate, read_yaml
from hwflow.config.pdk.cells import Cells, Device
from hwflow.config.pdk.quantities import Layer
from hwflow.config.pdk.sections import (
    Die,
    Gratings,
    HeaterFilm,
    Layers,
    Losses,
    Metal,
    Pads,
    Rules,
    Variation,
    Waveguide,
)
from hwflow.config.pdk.stack import Shapes, Stack
from hwflow.config.pdk.vias import Vias
from hwflow.config.schema import Template, validate
from hwflow.errors import InputError

if TYPE_CHECKING:
    from hwflow.config.package import Package

__all__ = ["Device", "Layer", "Pdk", "Variation", "load_pdk", "with_foundry_cells_if_installed"]
log = logging.getLogger(__name__)


class Pdk(Template):
    """A silicon process and its packaging."""

    layers: Layers
    """GDS layers."""
    rules: Rules
    """Design rules."""
    stack: Stack = Stack()
    """The wafer's layers."""
    waveguide: Waveguide
    """The strip guide."""
    heater: HeaterFilm
    """The thermal phase shifter."""
    metal: Metal
    """The routing metal."""
    vias: Vias | None = None
    """What joins the heater film to the metal, where the two do not touch."""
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
    shapes: Shapes = Shapes()
    """The dimensions of the built-in ones."""
    foundry_cells: Cells | None = None
    """The foundry's own devices."""
    use_foundry_cells: bool = False
    """Draw `foundry_cells` in place of `cells`."""

    _package: "Package | None" = PrivateAttr(None)

    @property
    def package(self) -> "Package | None":
        """The package that `hwflow.config.package.in_package` put this process in."""
        return self._package

    @property
    def via_layers(self) -> dict[str, Layer]:
        """The layers of `vias` by name: via_1, via_2 and so on, then via_metal_1 and so on."""
        stack = {"via": self.vias.cuts, "via_metal": self.vias.metals} if self.vias else {}
        return {
            f"{kind}_{level}": layer
            for kind, layers in stack.items()
            for level, layer in enumerate(layers, 1)
        }

    @property
    def contact_width_um(self) -> float:
        """The width of the film at a heater's two ends."""
        landing_um = self.vias.landing_um if self.vias else 0
        return max(self.heater.width_um, self.rules.overlap_um, landing_um)

    @property
    def devices(self) -> Cells:
        """The cells in use."""
        return self.foundry_cells if self.use_foundry_cells and self.foundry_cells else self.cells

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        guide, rules, pads = self.waveguide, self.rules, self.pads
        contact_um = self.contact_width_um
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
        if self.layers.grating_etch and self.stack.grating_etch_um > self.stack.core_um:
            problems.append("stack.grating_etch_um is deeper than stack.core_um")
        used = [*self.via_layers.values(), *(layer for _, layer in self.layers if layer)]
        if len(set(used)) < len(used):
            problems.append("vias.cuts and vias.metals need GDS layers of their own")
        if self.use_foundry_cells and not self.foundry_cells:
            problems.append("use_foundry_cells is true, but there is no foundry_cells section")
        if problems:
            raise ValueError("; ".join(problems))
        return self


def load_pdk(name_or_path: str | Path) -> Pdk:
    """Read and check a chip's process design kit.

    Args:
        name_or_path: A bundled template's name, or a YAML file.

    Example:
        >>> from hwflow.config.pdk import load_pdk
        >>> load_pdk("generic").waveguide.width_um
        0.5
    """
    path = locate(name_or_path, "pdk_templates")
    pdk = validate(Pdk, read_yaml(path), str(path))
    sections = {"cells": pdk.cells, "foundry_cells": pdk.foundry_cells}
    anchored = {key: cells.anchored(path.parent) for key, cells in sections.items() if cells}
    return pdk.model_copy(update=anchored)


def with_foundry_cells_if_installed(pdk: Pdk) -> Pdk:
    """The process with the foundry's cells in use, unless one of their files is missing."""
    if pdk.use_foundry_cells or not pdk.foundry_cells:
        return pdk
    try:
        for _, device in pdk.foundry_cells:
            if device.gds:
                device.path()
    except InputError as missing:
        log.warning("Using hwflow's built-in cells, not the foundry's. %s", missing)
        return pdk
    log.info("pdk: using the foundry's cells")
    return validate(Pdk, pdk.model_dump() | {"use_foundry_cells": True}, pdk.name)
