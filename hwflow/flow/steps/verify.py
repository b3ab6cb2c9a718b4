"""Check the written files, and run the test set through the hardware that they describe."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from hwflow.design.electronics import Electronics, read_electronics
from hwflow.errors import DesignCheckError, InputError
from hwflow.flow.declarations import VerifyContext
from hwflow.flow.layout_names import find_layout, named_by_verdict
from hwflow.flow.mask_exports import written_masks
from hwflow.flow.metrics import FailedCheck, Result
from hwflow.flow.outcome import Outcome
from hwflow.flow.results import ChipReading, FaultCounts, LayerReading, MaskReading, Verified
from hwflow.verify.altered import VALUE, check_calibration, check_mask_electronics
from hwflow.verify.chip import ChipReadBack, read_back_chip
from hwflow.verify.faults import (
    Fault,
    Findings,
    count_faults,
    is_fit_to_make,
    summarize,
    write_markers,
)

if TYPE_CHECKING:
    from hwflow.verify.masks import MaskReadBack

log = logging.getLogger(__name__)
MARKERS_FILE, ELECTRONICS_FILE = "markers.lyrdb", "electronics.json"


def run(context: VerifyContext) -> Verified:
    _refuse_a_failed_export(context)
    design, found = context.design, Findings()
    electronics = _electronics(context, found)
    _check_other_copies(context, found)
    chip, failures = _chip(context, electronics)
    masks = None
    if found.faults:
        failures.append(f"{summarize(found.faults)}\nRestore the file, or run its step again.")
    try:
        masks = _masks(context, electronics) if electronics else None
    except DesignCheckError as error:
        failures.append(str(error))
    read_back = light = None
    if context.has_data:
        from hwflow.flow import verdicts  # Brings torch, which a matrix has no use for.

        is_whole = len(chip.layers) == len(design.layers) and bool(masks) == bool(design.free_space)
        if electronics and is_whole:
            read_back, light, poor = verdicts.classify(context, electronics, chip, masks)
            failures += poor
        failures += verdicts.beyond_budget(context, chip)
    result = Verified(
        read_back=read_back,
        light=light,
        faults=FaultCounts(**count_faults(chip.faults + found.faults)),
        chip=_chip_reading(chip),
        masks=MaskReading(**masks.metrics) if masks else None,
    )
    if failures:
        raise FailedCheck("The written files fail their checks. " + "\n".join(failures), result)
    return result


def _is_core_only(context: VerifyContext) -> bool:
    """Whether the export holds cores alone, whatever the flow says."""
    exported = context.exported_gds.result
    return bool(exported and exported.chip and exported.chip.core_only)


def _refuse_a_failed_export(context: VerifyContext) -> None:
    """An export that stopped short of a whole layout has told why, and checking adds nothing."""
    exported = context.exported_gds
    last_table = exported.folder / ("ports.csv" if _is_core_only(context) else "pads.csv")
    if exported.failure and not last_table.is_file():
        raise DesignCheckError(f"export-gds left no whole chip to verify. {exported.failure}")


def _electronics(context: VerifyContext, found: Findings) -> Electronics | None:
    """What the read-back runs with. None if the file is of no use, which is a fault."""
    design = context.design
    exports = [context.exported_gds] if design.layers else _mask_exports(context)
    paths = [export.folder / ELECTRONICS_FILE for export in exports]
    path = next(filter(Path.is_file, paths), None)
    if path is None:
        raise InputError(
            f"There is no {paths[0]} to verify. Run hwflow {exports[0].kind.step} first."
        )
    try:
        electronics = read_electronics(path)
    except InputError as error:
        found.add(VALUE, str(error))
        return None
    if not electronics.fits(design):
        found.add(VALUE, f"{path} is that of another network")
        return None
    return electronics


def _check_other_copies(context: VerifyContext, found: Findings) -> None:
    """The files that a lab works from, besides those of the chip's export."""
    for export in [] if context.design.layers else _mask_exports(context):
        if export.is_altered:
            check_mask_electronics(export.folder / ELECTRONICS_FILE, context.design, found)
    if context.calibrated.is_altered:
        check_calibration(context.calibrated.folder, context.pdk, context.core_only, found)


def _mask_exports(context: VerifyContext) -> list[Outcome[Result]]:
    """A design of masks alone has a copy of its electronics in each."""
    return [context.exported_masks, context.exported_gds]


def _chip(
    context: VerifyContext, electronics: Electronics | None
) -> tuple[ChipReadBack, list[str]]:
    """Read any chip back, and explain its faults."""
    if not context.design.layers:
        return ChipReadBack([], []), []
    exported, core_only = context.exported_gds, _is_core_only(context)
    if (gds := find_layout(exported.folder)) is None:
        missing = exported.folder / "chip.gds"
        raise InputError(f"There is no {missing} to verify. Run hwflow export-gds first.")
    gains, encoders = (electronics.gains, electronics.encoders) if electronics else ((), ())
    is_as_exported = not exported.is_altered
    chip = read_back_chip(
        gds, context.design, context.pdk, core_only, gains, is_as_exported, encoders
    )
    write_markers(chip.faults, context.folder / MARKERS_FILE)
    # The run renames the layout by this step's verdict.
    gds = named_by_verdict(gds, is_fit_to_make(chip.faults))
    markers = context.final_folder / MARKERS_FILE
    return chip, [_explain(chip.faults, gds, markers)] if chip.faults else []


def _explain(faults: list[Fault], gds: Path, markers: Path) -> str:
    advice = (
        "The layout is sound. Restore the file named, or write it again with hwflow export-gds."
        if is_fit_to_make(faults)
        else f"The layout is kept as {gds.name}. If it or the PDK was edited, undo that or run "
        "hwflow export-gds again. If not, change the PDK's dimensions to suit its rules."
    )
    return f"{summarize(faults)}\n{advice}\nTo see the faults: klayout {gds} -m {markers}"


def _masks(context: VerifyContext, electronics: Electronics) -> "MaskReadBack | None":
    if electronics.free_space is None:
        return None
    if (masks := written_masks(context, electronics.free_space)) is None:
        log.warning("Only the chip is checked. For an accuracy, run hwflow export-masks first.")
    return masks


def _chip_reading(chip: ChipReadBack) -> ChipReading | None:
    layers = [
        LayerReading(
            fidelity=layer.fidelity,
            lossy_fidelity=layer.lossy_fidelity,
            worst_path_loss_db=layer.transfer.worst_path_loss_db,
            worst_path_mismatch_nm=layer.worst_mismatch_nm,
        )
        for layer in chip.layers
    ]
    if not layers:
        return None
    named = {f"layer {number}": layer for number, layer in enumerate(layers)}
    return ChipReading(
        fidelity=min(layer.fidelity for layer in layers),
        lossy_fidelity=min(layer.lossy_fidelity for layer in layers),
        worst_path_loss_db=max(layer.worst_path_loss_db for layer in layers),
        worst_path_mismatch_nm=max(layer.worst_path_mismatch_nm for layer in layers),
        heaters=chip.heaters,
        static_power_mw=chip.static_power_mw,
        layers=named if len(layers) > 1 else None,
    )
