"""Put one mask wrong on a simulated bench, and print what its frames give away.

    python experiments/mask_diagnosis.py RUN [BENCHES [SHIFT_PX ...]]

RUN is a run of masks and a camera. Each bench has the other errors of `hwflow bench`, such as
reliefs that are 10% too deep. Only the frames that `calibrate` fits its twin to are taken.
"""

import sys

import torch

from hwflow.config.bench import MaskBench
from hwflow.flow import Run
from hwflow.flow.inputs import Inputs
from hwflow.lab.optical.bringing_up import FITTED_FRAMES
from hwflow.lab.optical.diagnosis import diagnose
from hwflow.lab.optical.plan import Plan
from hwflow.lab.optical.simulated import SimulatedOptics


def row(inputs: Inputs, mask: int, shift_px: float, bench: int) -> str:
    stack, optics = inputs.run.design().free_space, inputs.flow.model.optics
    assert stack
    images = Plan.of(inputs.dataset, MaskBench().frames).images[:FITTED_FRAMES]
    made = SimulatedOptics(
        stack,
        inputs.process,
        MaskBench(lateral_px=shift_px, moved_masks=(mask,)),
        instruments=(optics.camera, optics.source),
        oversample=stack.relief_oversample or 1,
        seed=(mask, bench),
        typical_images=images,
    )
    found = diagnose(stack, images, torch.cat(list(made.frames(images))) - next(made.frames(None)))
    missed_um = (found.twin.fault - made.fault[:, :4])[:, :2].norm(dim=1).max()
    cells = mask, shift_px, bench, f"{found.twin.misfit:.2f}", f"{missed_um:.2f}"
    return "| " + " | ".join([*map(str, cells), " ".join(found.findings)]) + " |"


def main(path: str, benches: str = "3", *shifts_px: str) -> None:
    inputs = Inputs(run := Run(path), run.flow())
    print("| Mask | Shift (pixels) | Bench | Misfit | Missed by (µm) | Told |\n" + "|---" * 6 + "|")
    for shift_px in map(float, shifts_px or [1]):
        for mask in range(len(run.design().free_space.phase_rad)):
            for bench in range(int(benches)):
                print(row(inputs, mask + 1, shift_px, bench), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
