"""Train each control with the design's own loop, and tune it on validation data."""

from copy import deepcopy
from dataclasses import dataclass, replace

from hwflow.config.training import Augment
from hwflow.design.network import Design
from hwflow.design.weights import electronic_weights
from hwflow.nn.trainable import SAMPLES_AT_ONCE, Trainable
from hwflow.training.controls.models import (
    FixedMeshes,
    LinearLayer,
    untrained_view,
    view_without_optics,
)
from hwflow.training.loop.fit import Recipe, fit
from hwflow.training.setup import TrainingSetup

LEARNING_RATES = (0.05, 0.01, 0.25)
"""Weights start at zero, so a lower rate also keeps them smaller, as a penalty would. A tie
goes to the first."""


@dataclass(frozen=True)
class Scored:
    """A control's figure of merit, and how many weights it trained."""

    validation: float
    test: float
    weights: int


def linear(setup: TrainingSetup, epochs: int) -> Scored:
    """Logistic regression, or linear for numbers, on the samples as they are."""
    model = LinearLayer(lambda samples: samples, setup, SAMPLES_AT_ONCE)
    return _tuned(model, replace(setup, lesson=None), epochs)


def has_electronic_front(design: Design) -> bool:
    """Whether a camera or an FFT stands ahead of its weights, so `no_optics` is no `linear`."""
    if design.free_space:
        return not _is_all_optical(design)
    return design.features is not None and design.features.fft_side is not None


def no_optics(design: Design, setup: TrainingSetup, epochs: int) -> Scored:
    """A linear layer on the first mesh's inputs, or on a camera that looks at the input itself."""
    network = setup.network(design)
    model = LinearLayer(view_without_optics(network), setup, network.samples_at_once)
    return _tuned(model, setup, epochs)


def untrained_optics(start: Design, setup: TrainingSetup, epochs: int) -> Scored:
    """The design's own electronics, trained behind the phases that training started from."""
    network = setup.network(start)
    if _is_all_optical(start):
        return _scored(network, setup, electronic_weights(start))
    if start.layers:
        return _tuned(FixedMeshes(network, setup.device), setup, epochs)
    model = LinearLayer(untrained_view(network), setup, network.samples_at_once)
    return _tuned(model, setup, epochs)


def _is_all_optical(design: Design) -> bool:
    has_class_detectors = design.free_space is not None and design.free_space.detectors is not None
    return has_class_detectors or not design.has_readout


def _tuned(model: Trainable, setup: TrainingSetup, epochs: int) -> Scored:
    """Try each rate, then the best with the design's teacher and augmentation, if it had any."""
    # A cache of its own frees this control's values, which can be gigabytes, before the next.
    as_designed = replace(setup, _encoded={})
    settings = setup.settings.model_copy(update={"augment": Augment()})
    plain = replace(as_designed, settings=settings, lesson=None)
    untrained = deepcopy(model.state_dict())

    def attempt(base: TrainingSetup, rate: float) -> tuple[float, float, dict]:
        model.load_state_dict(untrained)
        outcome = fit(model, base.with_electronics_at(rate), Recipe(epochs, rate), "controls")
        return outcome.merit, rate, deepcopy(model.state_dict())

    best = max((attempt(plain, rate) for rate in LEARNING_RATES), key=lambda tried: tried[0])
    if setup.lesson or setup.settings != settings:
        best = max(best, attempt(as_designed, best[1]), key=lambda tried: tried[0])
    model.load_state_dict(best[2])
    return _scored(model, plain, sum(weight.numel() for weight in model.parameters()))


def _scored(model: Trainable, setup: TrainingSetup, weights: int) -> Scored:
    validation, test = setup.dataset.validation, setup.dataset.test
    return Scored(setup.merit(model, validation), setup.merit(model, test), weights)
