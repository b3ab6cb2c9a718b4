"""Grey images of a relief, which carry their scale in their metadata."""

from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from hwflow.errors import InputError
from hwflow.masks.relief import Relief
from hwflow.masks.response import WHITE, Response

MAX_NOTED_GREYS = 4096
"""A longer table is noted only at the greys in use, and at no more than this many of those."""


def write_bitmap(
    relief: Relief, response: Response, path: Path, bits: int | None = None, mirror: bool = False
) -> None:
    """Write a PNG or a TIFF, by default with as few bits as the response's greys need."""
    bits = bits or (8 if response.greys[-1] <= WHITE[8] else 16)
    if response.greys[-1] > WHITE[bits]:
        raise InputError(f"{response.origin} has greys above 255. Set masks.bits to 16.")
    greys = response.greys_for(relief)[:, :: -1 if mirror else 1]
    noted = response.greys
    if len(noted) > MAX_NOTED_GREYS:
        used = np.unique(greys)
        noted = np.union1d(used[:: 1 + len(used) // MAX_NOTED_GREYS], used[-1:])
    heights_um = np.interp(noted, response.greys, response.heights_um)
    about = relief.note(mirror=mirror, greys=noted, heights_um=heights_um)
    image = Image.fromarray(greys.astype(f"uint{bits}"))
    dots_per_inch = (25_400 / relief.pitch_um,) * 2
    if path.suffix == ".png":
        metadata = PngInfo()
        metadata.add_text("Description", about)
        image.save(path, pnginfo=metadata, dpi=dots_per_inch)
    else:
        image.save(path, description=about, dpi=dots_per_inch)
