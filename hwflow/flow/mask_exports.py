"""The masks as a run's written files have them."""

from typing import TYPE_CHECKING

from hwflow.design.free_space import FreeSpace
from hwflow.flow.declarations import BenchContext, VerifyContext

if TYPE_CHECKING:
    from hwflow.verify.masks import MaskReadBack


def written_masks(context: BenchContext | VerifyContext, stack: FreeSpace) -> "MaskReadBack | None":
    """Read and check every mask file, and put its heights in `stack`. None if there is no file."""
    design, bitmaps, gds = context.design, context.exported_masks, context.exported_gds
    paths = [bitmaps.folder / name for name in bitmaps.result.files] if bitmaps.result else []
    if gds.result and gds.result.mask_set:
        paths.insert(0, gds.folder / "masks.gds")
    if not (paths and design.free_space):
        return None
    from hwflow.verify.masks import read_back_masks

    classes = design.classes if bitmaps.result and bitmaps.result.bench_files else None
    return read_back_masks(paths, stack, design.free_space, context.process.modulator, classes)
