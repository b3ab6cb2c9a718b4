"""Give imported phase masks the readout that their data needs. The masks stay as they are."""

from dataclasses import replace

import numpy as np

from hwflow.config.flow import Model
from hwflow.config.imported import ImportedModel
from hwflow.config.process import Process
from hwflow.design.free_space import FreeSpace
from hwflow.design.network import Design
from hwflow.errors import InputError
from hwflow.importing.classes import OVERRULE, check_order, probe_samples
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.objective.classes import output_order
from hwflow.training.plates.relief_fit import History, ReliefFit
from hwflow.training.setup import TrainingSetup
from hwflow.training.start import initial_design


def with_readout(
    stack: FreeSpace, model: Model, process: Process, settings: ImportedModel, setup: TrainingSetup
) -> tuple[Design, History]:
    """The masks as they would be made, with fitted electronics, and that fit's learning curve.

    Args:
        stack: The masks, as `imported_free_space` gives them.
        model: Its optics say how an image is shown and how the light is read.
        process: The plates' material.
        settings: Where the masks' maker put the detectors, and for which classes.
        setup: The data, and the settings of training.
    """
    _refuse_scaling(settings)
    readout = model.optics.readout
    if settings.detectors and readout == "hybrid":
        readout = "detectors"
    # With the places given, hwflow's own need not fit.
    own = {"readout": readout} | ({"detector_size": 1} if settings.detectors else {})
    model = model.model_copy(update={"optics": stack.optics.model_copy(update=own)})
    design = initial_design(model, process, setup.dataset, setup.seed)
    assert design.free_space
    blank = _with_detectors(design.free_space, settings, setup)
    stack = replace(blank, phase_rad=stack.phase_rad, offset_rad=stack.offset_rad)
    design, history = replace(design, free_space=stack.as_made()), History()
    if design.has_readout:
        design, history = _fitted(design, setup)
    # A fitted layer behind a camera makes something of any masks, so it shows no mistake.
    if settings.check and stack.readout != "hybrid":
        _check(thin(design), settings, setup)
    return design, history


def _refuse_scaling(settings: ImportedModel) -> None:
    if (settings.input_scale, settings.input_mean, settings.input_std) != (1, 0, 1):
        raise InputError(
            "imported.input_scale, input_mean and input_std are for a perceptron. For masks, "
            "model.optics.encoding, phase_range_rad and input_size say how an image is shown."
        )


def _with_detectors(stack: FreeSpace, settings: ImportedModel, setup: TrainingSetup) -> FreeSpace:
    """The stack with its detectors where they were trained for, in the order of the classes."""
    if stack.detectors is None:
        if settings.classes or settings.detectors:
            raise InputError(
                "imported.classes and imported.detectors are for masks with detectors for each "
                f"class, and these have a {stack.readout} readout."
            )
        return stack
    places = np.array(settings.detectors) if settings.detectors else stack.detectors
    if len(places) != len(stack.detectors):
        raise InputError(
            f"imported.detectors has {len(places)} places, and a {stack.readout} readout of this "
            f"data needs {len(stack.detectors)}."
        )
    if np.ptp(places[:, 2]) or (places[:, :2] + places[:, 2:] > stack.optics.shape).any():
        raise InputError(
            "imported.detectors must all have the same side, and lie within the "
            "{} × {} pixels of the masks.".format(*stack.optics.shape)
        )
    by_class = places.reshape(len(setup.dataset.classes), -1, 3)
    order = output_order(settings.classes or (), setup.dataset.classes)
    return replace(stack, detectors=by_class[order].reshape(-1, 3))


def _check(design: Design, settings: ImportedModel, setup: TrainingSetup) -> None:
    """Judge the masks as thin screens, which is how most programs train them."""
    probe, objective = probe_samples(setup.dataset), setup.objective
    scores = setup.outputs(setup.network(design), probe).numpy()
    check_order(objective, scores, probe, settings.classes or ())
    if objective.guesswork(scores, probe):
        raise InputError(
            f"The masks do no better than guessing: on training samples their "
            f"{objective.score_name} is {objective.score(scores, probe):.3f}. model.optics must be "
            "as they were trained (wavelength_um, pitch_um, spacing_um, encoding, input_size), "
            "imported.detectors must give any detectors, and a positive phase must be a delay. "
            f"{OVERRULE}"
        )


def _fitted(design: Design, setup: TrainingSetup) -> tuple[Design, History]:
    def tune(start: Design, epochs: int) -> tuple[Design, History]:
        network = setup.network(start)
        assert start.free_space and network.free_space
        network.free_space.phases.requires_grad_(False)
        history = fit(network, setup, Recipe(epochs, 0.0), "readout").history
        weight, bias = network.free_space.readout.arrays()
        fitted = replace(start.free_space, weight=weight, bias=bias)
        return replace(start, free_space=fitted), history

    faithful = ReliefFit(setup, tune).with_faithful_model(design)
    return tune(faithful, setup.epochs(setup.settings))


def thin(design: Design) -> Design:
    """The design with its masks as thin screens of points, as most programs model them."""
    stack = design.free_space
    assert stack
    optics = stack.optics.model_copy(update={"oversample": 1})
    screens = replace(stack, optics=optics, relief_oversample=None, trains_in_slices=False)
    return replace(design, free_space=screens)
