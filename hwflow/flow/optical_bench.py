"""probe, calibrate and bench for a stack of masks in front of a camera."""

import logging
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean

import torch

from hwflow.config.bench import BenchSettings, MaskBench
from hwflow.design.bench_layout import camera_grid
from hwflow.design.free_space import FreeSpace
from hwflow.design.network import Design
from hwflow.errors import InputError
from hwflow.flow.declarations import BenchContext, CalibrateContext, ProbeContext
from hwflow.flow.mask_exports import written_masks
from hwflow.flow.results import Benched, Calibrated, Probed
from hwflow.flow.results.optical import FittedCamera, MaskOffset, OpticalBench
from hwflow.flow.tables import write_table
from hwflow.lab.optical.bringing_up import BroughtUp, bring_up
from hwflow.lab.optical.frame_files import FrameFiles
from hwflow.lab.optical.patterns import Patterns
from hwflow.lab.optical.plan import Plan
from hwflow.lab.optical.simulated import SimulatedOptics, TakenFrames
from hwflow.nn.transducers import Readout
from hwflow.training.chips.monte_carlo import spread_evenly
from hwflow.training.objective import Objective, objective_of
from hwflow.training.plates.light import EXPOSURE_SAMPLES

log = logging.getLogger(__name__)
PLAN_FILE, PATTERNS_FOLDER = "images.csv", "patterns"


def probe(context: ProbeContext) -> Probed:
    """List the images to show, and write each as the display takes it."""
    patterns = Patterns(_stack(context.design, context.has_data), context.display)
    plan = Plan.of(context.dataset, context.frames or MaskBench().frames)
    (context.folder / PATTERNS_FOLDER).mkdir()
    splits = {"train": plan.training, "validation": plan.validation}
    shown = [(split, sample) for split, samples in splits.items() for sample in samples.tolist()]
    rows, digits = [], len(str(len(plan)))
    for frame, (image, (split, sample)) in enumerate(
        zip([None, *plan.images.numpy()], [("", ""), *shown], strict=True)
    ):
        stem = f"{frame:0{digits}}" + ("" if frame else "-dark")
        name = f"{PATTERNS_FOLDER}/{stem}.{context.display.format}"
        patterns.write(image, context.folder / name)
        source = "on" if frame else "blocked"
        rows.append(
            {"frame": frame, "pattern": name, "source": source, "split": split, "sample": sample}
        )
    write_table(context.folder / PLAN_FILE, rows)
    log.info(
        "Save a frame for each row of %s, at one exposure, and give them to hwflow calibrate.",
        context.final_folder / PLAN_FILE,
    )
    return Probed(
        plan=f"{context.step}/{PLAN_FILE}", readings=len(plan), display_pitch_um=patterns.pitch_um
    )


def calibrate(context: CalibrateContext, path: Path) -> Calibrated:
    """Fit the camera's pose, the masks' errors and the readout to the plan's frames."""
    stack = _stack(context.design, context.has_data)
    if not (probed := context.probed.result):
        raise InputError("This run has no plan for its frames. Run hwflow probe first.")
    plan, objective = Plan.of(context.dataset, probed.readings), _objective(context)
    found = bring_up(stack, plan, FrameFiles(path, len(plan)), objective)
    found.calibration.save(context.design, context.folder)
    pose, (rows, columns) = found.calibration.pose, found.calibration.dark.shape
    camera = FittedCamera(
        frames=len(plan),
        shift_right_px=pose.column - columns / 2,
        shift_up_px=rows / 2 - pose.row,
        rotation_deg=math.degrees(pose.rotation_rad),
        frame_pixel_um=camera_grid(stack).pitch_um / pose.scale,
        mirrored=pose.is_mirrored,
        gamma=found.calibration.gamma,
        frame_error=found.frame_error,
        saturated_share=found.saturated_share,
        masks=_offsets(found.diagnosis.twin.fault),
        out_of_line=found.diagnosis.findings,
    )
    for sentence in camera.out_of_line:
        log.info("%s", sentence)
    before, after = found.held_out_scores
    return Calibrated(
        scored_by=objective.score_name,
        uncalibrated_accuracy=before,
        calibrated_accuracy=after,
        camera=camera,
    )


def bench(context: BenchContext) -> Benched:
    """Bring up simulated benches that are built from the written files, and test them there."""
    if context.driver:
        raise InputError("--driver is for chips. Bring masks up with hwflow probe and calibrate.")
    stack, settings = _stack(context.design, context.has_data), _settings(context)
    plan, benches = Plan.of(context.dataset, settings.frames), []
    for number, optics in enumerate(simulated_optics(context, range(settings.benches))):
        log.info("bench: simulated bench %d of %d", number + 1, settings.benches)
        frames = TakenFrames(optics, plan.images, len(plan) + len(context.dataset.test))
        found = bring_up(stack, plan, frames, _objective(context))
        (folder := context.folder / f"bench-{number}").mkdir()
        found.calibration.save(context.design, folder)
        benches.append(_tested(context, number, found, frames))
    scores = [each.accuracy for each in benches]
    return Benched(
        scored_by=_objective(context).scored_by,
        bench_accuracy=fmean(scores),
        worst_bench_accuracy=min(scores),
        bench_validation_accuracy=fmean(each.validation_accuracy for each in benches),
        readings=len(plan),
        benches=benches,
    )


def simulated_optics(context: BenchContext, numbers: Iterable[int]) -> Iterator[SimulatedOptics]:
    """The benches of these numbers, built from the written files. A number gives the same one."""
    stack = _stack(context.design, context.has_data)
    if (made := written_masks(context, stack)) is None:
        raise InputError("A bench is built from the masks' files. Run hwflow export-masks first.")
    typical = torch.from_numpy(spread_evenly(context.dataset.train, EXPOSURE_SAMPLES).samples)
    for number in numbers:
        yield SimulatedOptics(
            made.free_space,
            context.process,
            _settings(context),
            instruments=(context.camera, context.source),
            oversample=stack.relief_oversample or 1,
            seed=(context.seed, number),
            typical_images=typical,
        )


def _settings(context: BenchContext) -> MaskBench:
    return (context.settings or BenchSettings()).masks


def _stack(design: Design, has_data: bool) -> FreeSpace:
    if design.free_space is None or design.free_space.window or not has_data:
        raise InputError(
            "Bringing masks up refits their readout on the run's data, and this design has no "
            "readout or no data. Mount them by export-masks/assembly.svg."
        )
    return design.free_space


def _objective(context: BenchContext | CalibrateContext) -> Objective:
    return objective_of(context.dataset)


@torch.no_grad()
def _tested(
    context: BenchContext, number: int, found: BroughtUp, frames: TakenFrames
) -> OpticalBench:
    test, objective, optics = context.dataset.test, _objective(context), frames.bench
    twin = found.diagnosis.twin
    readouts = [Readout(twin.masks.stack), Readout(found.calibration.stack)]
    outputs = []
    for part in optics.frames(torch.from_numpy(test.samples), frames.expected_images):
        readings = found.calibration.readings(part)
        outputs.append(torch.stack([readout.weigh(readings) for readout in readouts]))
    before, after = (objective.score(each, test) for each in torch.cat(outputs, 1))
    missed = (twin.fault - optics.fault[:, :4]).abs()
    return OpticalBench(
        bench=number,
        registered_accuracy=before,
        accuracy=after,
        validation_accuracy=found.held_out_scores[1],
        frame_error=found.frame_error,
        missed_shift_um=float(missed[:, :2].norm(dim=1).max()),
        missed_depth_share=float(missed[:, 3].max()),
    )


def _offsets(fault: torch.Tensor) -> list[MaskOffset]:
    return [
        MaskOffset(mask=number, right_um=x, up_um=y, downstream_um=z, excess_depth_share=depth)
        for number, (x, y, z, depth) in enumerate(fault.tolist(), 1)
    ]
