"""What a package can hold, and which of its limits a layout passes."""

import math
from dataclasses import dataclass

from hwflow.chip.cells.kit import Kit
from hwflow.chip.die.arrays import free_array, most_rows, wire_heights
from hwflow.chip.die.outline import MARK_NM, Outline, largest_die, margin
from hwflow.chip.die.stacking import Arrangement, street
from hwflow.chip.gds import NM_PER_MM, Box, nm
from hwflow.chip.layer.ground import straps_needed
from hwflow.chip.layer.pads import stack_pitch
from hwflow.config.package import Positions
from hwflow.config.pdk import Pdk

PRUNE = "Prune further (with --remove-ps) and compile"


@dataclass(frozen=True)
class PackageLimits:
    """Upper bounds, each with all else at its least. Only `footprint` says what fits."""

    heaters: int
    """Of all layers together."""
    gratings_per_side: int
    """Inputs of all layers together, and as many outputs."""
    core_length_mm: float
    """Of one layer."""
    wires: int
    """Of all layers together."""


def package_limits(pdk: Pdk) -> PackageLimits:
    """The most that a package can hold.

    Args:
        pdk: The process in its package. With no package, its own `die`, `pads` and `gratings`
            set the limits.

    Example:
        >>> from hwflow.chip import package_limits
        >>> from hwflow.config.package import in_package, load_package
        >>> from hwflow.config.pdk import load_pdk
        >>> pdk = in_package(load_pdk("cornerstone-220"), load_package("cornerstone-62"))
        >>> package_limits(pdk).heaters
        58
    """
    kit, at = Kit(pdk), pdk.package.positions if pdk.package else None
    metal, inside = kit.metal, largest_die(pdk).grown(-margin(kit))
    bare = free_array(kit, [], False, False, 0)
    if at:
        length = 2 * (nm(at.fibre_x_um) - kit.fibre_offset[0] - bare.fan_width)
        height, fibres = 2 * nm(at.pad_y_um) - metal.pad.height, at.fibres_per_side
        pads = 2 * at.pads_per_row
    else:
        beside = max(bare.fan_width + street(metal), nm(pdk.gratings.pad_clearance_um))
        length, rows = inside.width - 2 * (bare.reach + beside), pdk.pads.max_rows
        height = inside.height - 2 * metal.pad.height
        fibres = (inside.height - 2 * (MARK_NM + street(metal))) // bare.pitch + 1
        pads = max(n * (length // stack_pitch(metal, n) + 1) for n in range(1, rows + 1))
        # On the die, each layer has a field of its own, which is at least one pad high.
        pads *= inside.height // (rows * metal.pad.height) if pdk.pads.inside_die else 2
    heaters = max(pads, 0)
    while not pdk.pads.inside_die and heaters + _least_straps(kit, heaters) > max(pads, 0):
        heaters -= 1
    return PackageLimits(
        heaters=heaters,
        gratings_per_side=max(fibres - 2, 0) * most_rows(kit),
        core_length_mm=max(length, 0) / NM_PER_MM,
        wires=max(height - 2 * metal.strap, 0) // kit.pitch,
    )


def _least_straps(kit: Kit, heaters: int) -> int:
    """Both rows hold signals, so both have a return."""
    return 2 * straps_needed(kit.metal, math.ceil(heaters / 2))


def oversize(pdk: Pdk, die: Box) -> list[str]:
    """What is wrong with a die that may have any size up to the largest."""
    largest = largest_die(pdk)
    passed = [
        key
        for key, is_passed in (
            ("die.max_width_mm", die.width > largest.width),
            ("die.max_height_mm", die.height > largest.height),
        )
        if is_passed
    ]
    owner, kind = (pdk.package.name, "package") if pdk.package else (pdk.name, "PDK")
    message = (
        f"The chip needs a die of {_mm(die.width)} × {_mm(die.height)} mm, and {owner} allows "
        f"{pdk.die.max_width_mm:g} × {pdk.die.max_height_mm:g} mm. {PRUNE}; raise "
        f"{' and '.join(passed)} or pads.max_rows in a copy of the {kind} (hwflow init); or pass "
        "--core-only."
    )
    return [message] if passed else []


def too_many(inner: Arrangement, at: Positions, name: str) -> list[str]:
    """Which counts are more than a package with fixed positions has places for."""
    problems, spare = [], at.fibres_per_side - 2
    for is_east, role, cure in (
        (False, "inputs", "Give each layer one laser (model.mesh.encoder), or use fewer inputs"),
        (True, "outputs", "Use fewer classes or smaller hidden layers"),
    ):
        if (ports := len(wire_heights(inner.blocks, is_east))) > spare:
            problems.append(
                f"The chip has {ports} {role}, and {name} has {spare} fibres a side beside its "
                f"loopback. {cure}, or choose another package."
            )
    if (longest := max((len(row.leads.x) for row in inner.rows), default=0)) > at.pads_per_row:
        heaters = sum(len(block.core.heaters) for block in inner.blocks)
        problems.append(
            f"The chip's {heaters} heaters and their returns need {longest} pads in a row, and "
            f"{name} has {at.pads_per_row}. {PRUNE}, or choose another package."
        )
    return problems


def too_large(kit: Kit, outline: Outline, at: Positions, name: str) -> list[str]:
    """Where the layers leave no room to reach a package's fixed positions."""
    problems, blocks = [], outline.arrangement.blocks
    box = Arrangement(blocks, []).box
    ends = zip(outline.arrays, (-box.left, box.right), strict=True)
    if (short := max(end + array.fan_width - array.port_x for array, end in ends)) > 0:
        problems.append(
            f"The layers are {_mm(box.width)} mm long, and with their feeds {name} has room for "
            f"{_mm(box.width - 2 * short)} mm between its fibres. {PRUNE} to fewer columns, or "
            "choose another package."
        )
    half_height, space = max(box.top, -box.bottom), 2 * kit.metal.space
    floors = [row.floor - space for row in outline.rows]
    floors.append(nm(at.pad_y_um) - kit.metal.pad.top - street(kit.metal))
    if min(floors) < half_height:
        problems.append(
            f"The layers are {_mm(box.height)} mm high, and with their traces {name} has room for "
            f"{_mm(max(2 * min(floors), 0))} mm between its pads. Use fewer wires or layers, or "
            "choose another package."
        )
    return problems


def _mm(length_nm: int) -> str:
    return f"{round(length_nm / NM_PER_MM, 3):g}"
