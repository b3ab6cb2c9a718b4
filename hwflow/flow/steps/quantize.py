"""Round the masks to a few levels, and give them heights in the process's material."""

from dataclasses import replace

import numpy as np

from hwflow.config.optics import Optics, Quantize
from hwflow.config.schema import validate
from hwflow.design.fourier import check_fourier_model_holds
from hwflow.design.free_space import FreeSpace
from hwflow.design.plate import check_makeable
from hwflow.errors import InputError
from hwflow.flow.declarations import QuantizeContext
from hwflow.flow.results import Accuracies, Quantized
from hwflow.flow.tables import write_table
from hwflow.masks.bitmap import write_bitmap
from hwflow.masks.relief import reliefs
from hwflow.masks.response import proportional
from hwflow.training.plates.efficiency import detector_efficiency
from hwflow.training.plates.quantize import fine_tune
from hwflow.training.plates.readout_fit import round_and_refit


def run(context: QuantizeContext) -> Quantized:
    before, settings = context.design, context.settings or Quantize()
    if before.free_space is None:
        raise InputError("This design has no phase masks to quantize.")
    stack = _refitted(before.free_space, settings, context)
    levels_rad = stack.plate.levels_rad(settings, stack.optics.relief_depth_um)
    # Imported masks that kept their maker's offset keep it here too.
    if context.has_data or stack.offset_rad is not None:
        stack = stack.with_fewest_cliffs(levels_rad)
    design = rounded = replace(before, free_space=stack.rounded(levels_rad))
    accuracies = continuous_accuracy = rounded_accuracy = efficiency = None
    if context.has_data:
        setup, test = context.setup, context.dataset.test
        start = replace(before, free_space=stack)
        if stack.optics.convolution:
            design, history = round_and_refit(start, levels_rad, setup, settings)
        else:
            design, history = fine_tune(start, before, levels_rad, setup, settings)
        continuous_accuracy = setup.accuracy(setup.network(before), test)
        if history:
            rounded_accuracy = setup.accuracy(setup.network(rounded), test)
            write_table(context.folder / "history.csv", history)
        accuracies = Accuracies(**setup.accuracies(design))
        efficiency = detector_efficiency(design, setup)
    context.save(design)
    assert design.free_space
    np.save(context.folder / "heights.npy", design.free_space.heights_um)
    for relief in reliefs(design.free_space):
        path = context.folder / f"plate-{relief.number}.png"
        write_bitmap(relief, proportional(relief, 16), path)
    return Quantized(
        accuracies=accuracies,
        continuous_test_accuracy=continuous_accuracy,
        rounded_test_accuracy=rounded_accuracy,
        detector_efficiency=efficiency,
        levels=settings.count,
        relief_depth_um=float(stack.plate.height_um(levels_rad)[-1]),
        cliff_share=design.free_space.cliff_share,
        process=context.process.name,
    )


def _refitted(stack: FreeSpace, settings: Quantize, context: QuantizeContext) -> FreeSpace:
    """The stack on the plates of the flow's process, which may not be the one it trained for."""
    oversample = {"oversample": settings.oversample or stack.optics.oversample}
    stack = stack.made_by(context.process)
    optics = validate(Optics, stack.optics.model_dump() | oversample, "quantize.oversample")
    check_makeable(optics, settings, context.process)
    if optics.convolution:
        check_fourier_model_holds(optics, stack.plate)
    return replace(stack, optics=optics).as_made()
