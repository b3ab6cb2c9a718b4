"""Write the masks for a greyscale writer, a printer or a modulator."""

import logging

from hwflow.design.electronics import write_electronics
from hwflow.errors import InputError
from hwflow.flow.declarations import ExportMasksContext
from hwflow.flow.results import ExportedMasks
from hwflow.masks.assembly import BENCH_FILES
from hwflow.masks.export import write_masks


def run(context: ExportMasksContext) -> ExportedMasks:
    design, stack = context.design, context.design.free_space
    if stack is None:
        raise InputError("This design has no phase masks. hwflow export-gds writes its chip.")
    stack.plate.require_process(context.process)
    paths = write_masks(
        stack, context.masks, context.folder, context.process.modulator, design.classes
    )
    if "slm" in context.masks.formats and context.has_data and not stack.plate.is_modulator:
        logging.getLogger(__name__).warning(
            "These masks were fitted to solid plates, and verify scores SLM files as modulators in "
            "air. To fit the masks to modulators, run hwflow quantize with --set process=slm."
        )
    # A chip's gains depend on its layout, so a cascade's electronics come from export-gds.
    if not design.layers:
        write_electronics(design, [], context.folder / "electronics.json")
    return ExportedMasks(
        files=[path.name for path in paths],
        bench_files=list(BENCH_FILES),
        levels=None if stack.levels_rad is None else len(stack.levels_rad),
        side_mm=max(stack.optics.shape) * stack.optics.pitch_um / 1000,
    )
