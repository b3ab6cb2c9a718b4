"""Where training starts when the last mesh must give signed numbers.

A detector reads a modulus. So a steady field lifts every output clear of zero, and the detector's
offset takes that lift away again.
"""

import logging
from dataclasses import replace

import numpy as np
import torch

from hwflow.design.activation import Activation
from hwflow.design.circuit import Heater
from hwflow.design.decomposition import realize
from hwflow.design.network import Design, Detectors, MeshLayer
from hwflow.nn.trainable import LayerErrors
from hwflow.training.setup import TrainingSetup

LIFT = 3.0
"""In standard deviations of the wanted numbers."""
_SAMPLES = 2000
_RIDGE = 1e-3
_TELLING_GAIN = 0.05


def with_lifted_outputs(design: Design, setup: TrainingSetup) -> Design:
    """The design with a mean output of zero, if its objective wants signed outputs of a mesh.

    From any other mean, the quickest way to lower the loss is to put the light out.
    """
    if setup.objective.signed_targets is None or not design.layers:
        return design
    return _ending_in(design, design.layers[-1], _last_fields(design, setup))


def better_start(trained: Design, setup: TrainingSetup) -> Design | None:
    """The design with a least-squares fit as its last layer, if that does clearly better.

    A heater cannot go below zero, so from small phases a narrow mesh may never find a weight's
    sign. The fit has any signs, but its phases are large, so it is only the second choice.
    """
    wanted = setup.objective.signed_targets
    if wanted is None or not trained.layers or trained.layers[-1].topology != "svd":
        return None
    fields = _last_fields(trained, setup)
    gram = fields.conj().T @ fields
    ridge = _RIDGE * np.trace(gram).real / len(gram) * np.eye(len(gram))
    lifted = wanted[_some(setup)].numpy(force=True) + LIFT
    weights = np.linalg.solve(gram + ridge, fields.conj().T @ lifted).T
    exact = realize(weights / np.linalg.norm(weights, axis=1, keepdims=True))
    circuit = replace(exact.circuit, heater=np.full(len(exact.circuit), Heater.DRIVEN, np.uint8))
    last = replace(trained.layers[-1], circuit=circuit, topology=exact.topology)
    fitted, validation = _ending_in(trained, last, fields), setup.dataset.validation
    reached, offered = (setup.merit(setup.network(each), validation) for each in (trained, fitted))
    if offered < reached + _TELLING_GAIN:
        return None
    logging.getLogger(__name__).info(
        f"train: from small phases the meshes reach {reached:.3f} on validation, and a linear fit "
        f"{offered:.3f}, so training starts again from that"
    )
    return fitted


def _some(setup: TrainingSetup) -> slice:
    return slice(None, None, -(-len(setup.dataset.train) // _SAMPLES))


@torch.no_grad()
def _last_fields(design: Design, setup: TrainingSetup) -> np.ndarray:
    """What enters the last mesh, as (samples, inputs)."""
    model = setup.network(design).eval()
    parts = setup.encoded(model, setup.dataset.train)[_some(setup)].split(model.samples_at_once)
    values = torch.cat([model.layer_inputs(part)[-1] for part in parts])
    return model.stages[-1].entering(values, LayerErrors()).numpy(force=True).astype(complex)


def _ending_in(design: Design, last: MeshLayer, fields: np.ndarray) -> Design:
    mean = np.abs(fields @ last.circuit.matrix().T).mean(0)
    detectors = Detectors(LIFT / np.maximum(mean, 1e-3), np.full(len(mean), -LIFT))
    last = replace(last, gain=1.0, detectors=detectors, activation=Activation("identity"))
    return replace(design, layers=(*design.layers[:-1], last))
