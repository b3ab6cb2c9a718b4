"""What `verify` finds when it runs the test set through the files, and weighs the budget."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from hwflow.data import Split
from hwflow.design.electronics import Electronics
from hwflow.devices import NOMINAL, Conditions
from hwflow.flow.declarations import VerifyContext
from hwflow.flow.light import in_source, through_camera
from hwflow.flow.results import Accuracies, ReadBack
from hwflow.flow.results.files import Light
from hwflow.flow.tables import write_table
from hwflow.report.responses import light_of_examples
from hwflow.training.objective import Objective
from hwflow.training.objective.base import TOLERATED_DROP
from hwflow.training.setup import TrainingSetup, choose_device
from hwflow.training.teachers.lessons import IMPORTED_TEST_FILE
from hwflow.verify import classifier
from hwflow.verify.budget import breaches, layout_usage, usage
from hwflow.verify.chip import MIN_FIDELITY, ChipReadBack
from hwflow.verify.chip.operation import PortedLayer
from hwflow.verify.masks import MaskReadBack
from hwflow.verify.tolerance import against_temperature, against_wavelength

log = logging.getLogger(__name__)
CONDITIONS_FILE = "conditions.csv"
SAMPLES_A_CONDITION = 1000


def classify(
    context: VerifyContext, electronics: Electronics, chip: ChipReadBack, masks: MaskReadBack | None
) -> tuple[ReadBack, Light | None, list[str]]:
    """The files' accuracies, the light that masks need, and a sentence for each way they fail."""
    test, device = context.dataset.test, choose_device(context.device)
    setup = TrainingSetup(context.dataset, device=device)
    objective = setup.objective
    masks = masks and in_source(masks, context)

    def score(values: np.ndarray, split: Split) -> float:
        return objective.score(_outputs(values, chip, electronics, NOMINAL), split)

    if lit := masks and through_camera(masks, context, device, score):
        fields = lit.noisy
    else:
        relief = masks.model(context.readback_oversample, len(test)) if masks else None
        fields = classifier.front_end(test, electronics, relief, device)
    outputs, lossless_accuracy = _outputs(fields, chip, electronics, NOMINAL), None
    exhibits = objective.exhibits(outputs, test) | light_of_examples(context.design, test)
    for name, values in exhibits.items():
        np.save(context.folder / f"{name}.npy", values)
    # An encoder's law counts on its losses, so such a chip has no lossless twin.
    if chip.layers and electronics.classes and not any(electronics.encoders):
        optics = [classifier.evenly_lossy(each.transfer, each.makeup) for each in chip.layers]
        lossless_accuracy = objective.score(classifier.scores(fields, optics, electronics), test)
    read_back = ReadBack(
        **objective.reported(objective.figures(outputs, test), "readback"),
        lossless_readback_accuracy=lossless_accuracy,
        design_accuracy=_designs_accuracies(context).test_accuracy,
        readback_agreement=_agreement(context, objective, outputs),
    )

    if chip.layers and not chip.faults:
        bandwidth_nm, range_k = _tolerances(context, objective, fields, chip, electronics)
        read_back = replace(read_back, bandwidth_nm=bandwidth_nm, temperature_range_k=range_k)

    # The design's figure has no noise in it, and noise is no fault of the files.
    noiseless = _outputs(lit.noiseless, chip, electronics, NOMINAL) if lit else outputs
    failures, drop = [], read_back.design_accuracy - objective.score(noiseless, test)
    designed = setup.outputs(setup.network(context.design), test)
    if too_low := objective.shortfall(designed, noiseless, test):
        failures.append(too_low + _advice(chip))
    elif drop > TOLERATED_DROP:
        log.warning(
            "The files score %.1f points below the design, which sampling may explain.%s",
            100 * drop,
            _advice(chip),
        )
    if guessing := objective.guesswork(outputs, test):
        failures.append(guessing)
    return read_back, lit.light if lit else None, failures


def _agreement(context: VerifyContext, objective: Objective, outputs: np.ndarray) -> float | None:
    path = context.imported.folder / IMPORTED_TEST_FILE
    return objective.agreement(outputs, np.load(path)) if path.is_file() else None


def _outputs(
    fields: np.ndarray, chip: ChipReadBack, electronics: Electronics, conditions: Conditions
) -> np.ndarray:
    """What leaves the chip's electronics or, where it has none, its ports."""
    if chip.layers and not electronics.classes:
        only = chip.layers[0].working
        assert isinstance(only, PortedLayer)
        return only.fields(fields, conditions)
    optics = [partial(layer.working.moduli, conditions=conditions) for layer in chip.layers]
    return classifier.scores(fields, optics, electronics)


def _tolerances(
    context: VerifyContext,
    objective: Objective,
    fields: np.ndarray,
    chip: ChipReadBack,
    electronics: Electronics,
) -> tuple[float, float]:
    """Write the accuracy against wavelength and temperature, and return the span of each."""
    every = slice(None, None, -(-len(fields) // SAMPLES_A_CONDITION))
    some = Split(fields[every], context.dataset.test.labels[every])

    def accuracy(conditions: Conditions) -> float:
        return objective.score(_outputs(some.samples, chip, electronics, conditions), some)

    curves = {
        "wavelength_shift_nm": against_wavelength(accuracy),
        "temperature_shift_k": against_temperature(accuracy),
    }
    rows = [
        {"condition": name, "shift": shift, "accuracy": found}
        for name, curve in curves.items()
        for shift, found in curve.accuracies.items()
    ]
    write_table(context.folder / CONDITIONS_FILE, rows)
    return curves["wavelength_shift_nm"].span, curves["temperature_shift_k"].span


def beyond_budget(context: VerifyContext, chip: ChipReadBack) -> list[str]:
    """Rounding, losses, trim heaters, another PDK or calibration can undo what pruning reached."""
    budget, pruned = context.budget, context.pruned.result
    if not (budget and pruned):
        return []
    # Heaters that pruning only switched off stay on the chip by the user's own choice.
    figures = usage(context.design, context.pdk.heater.power_per_pi_mw, pruned.removed)
    if chip.layers:
        figures["power_mw"] = chip.static_power_mw
    if (exported := context.exported_gds.result) and exported.chip:
        figures |= layout_usage(exported.chip)
    figures["accuracy"] = _designs_accuracies(context).validation_merit
    told = breaches(budget, figures, "The design")
    if (calibrated := context.calibrated.result) and calibrated.static_power_mw is not None:
        drawn = {"power_mw": calibrated.static_power_mw}
        told += breaches(budget, drawn, "The calibrated drive table")
    return told


def _designs_accuracies(context: VerifyContext) -> Accuracies:
    made = context.designs[-1].result
    assert made and made.accuracies, "In a run with data, every design step reports them."
    return made.accuracies


def _advice(chip: ChipReadBack) -> str:
    is_unfitted = any(layer.lossy_fidelity < MIN_FIDELITY for layer in chip.layers)
    is_sound = not chip.faults
    return " hwflow compile fits the meshes to the PDK's losses." * (is_unfitted and is_sound)
