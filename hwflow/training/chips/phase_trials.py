"""CHAMP's Monte Carlo trials: Gaussian error on every heater, and all else exact.

Such an error is only another phase on a heater. So the circuits are made ready for their kernel
once, and a trial changes nothing but the network's own parameters.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from hwflow.data import Split
from hwflow.design.circuit import NO_PORT, Heater
from hwflow.design.network import Design, Detectors, MeshLayer
from hwflow.design.passes import live_netlists
from hwflow.nn.mesh_inference import MeshInference
from hwflow.nn.phases import phase_groups
from hwflow.training.loop.progress import progress_bar
from hwflow.training.setup import TrainingSetup


@torch.no_grad()
def phase_trials(
    design: Design,
    sigmas_pi: Sequence[float],
    setup: TrainingSetup,
    split: Split,
    count: int,
    label: str,
) -> np.ndarray:
    """The merit of a design of meshes alone, as (sigmas, trials).

    Unpowered heaters err too. A trial's errors depend on the seed and its number alone, and are the
    same at each σ but for their scale.
    """
    model = setup.network(_without_idle_ports(_with_heaters_driven(design)))
    heaters = [group.value for group in phase_groups(model) if group.is_heated]
    nominal_rad, exact = [value.clone() for value in heaters], setup.merit(model, split)
    encoded, objective = setup.encoded(model.eval(), split), setup.objective
    gives_fields = design.keeps_output_phases
    respond = partial(model.respond, encoded) if gives_fields else MeshInference(model, encoded)
    with progress_bar(label, count // setup.ranks.count) as advance:

        def trial(_: TrainingSetup, number: int) -> list[float]:
            seed = int(np.random.default_rng([setup.seed, number]).integers(2**63))
            generator = torch.Generator().manual_seed(seed)
            errors = [torch.randn(len(own), generator=generator).to(own) for own in heaters]

            def merit(sigma_pi: float) -> float:
                for value, own_rad, error in zip(heaters, nominal_rad, errors, strict=True):
                    torch.add(own_rad, error, alpha=sigma_pi * np.pi, out=value)
                return objective.figures(respond().cpu(), split)[objective.merit_name]

            advance()
            return [merit(sigma_pi) if sigma_pi else exact for sigma_pi in sigmas_pi]

        return np.array(setup.share(trial, range(count))).T


def _with_heaters_driven(design: Design) -> Design:
    return design.with_circuits(
        replace(circuit, heater=circuit.has_heater * np.uint8(Heater.DRIVEN))
        for circuit in design.circuits
    )


def _without_idle_ports(design: Design) -> Design:
    """The same function, with none of the hidden values that reach no output.

    Pruning leaves most of them so, and each would cost a trial as much as one that counts.
    """
    if all(circuit.has_heater.all() for circuit in design.circuits):
        return design
    layers = list(design.layers)
    for number, netlist in list(enumerate(live_netlists(design)))[1:]:
        is_kept = netlist.inputs != NO_PORT
        is_kept[-1] = True  # It may stand for a reference.
        layers[number - 1] = _with_outputs(layers[number - 1], is_kept)
        layers[number] = _with_inputs(layers[number], is_kept)
    return replace(design, layers=tuple(layers))


def _with_outputs(layer: MeshLayer, is_kept: np.ndarray) -> MeshLayer:
    circuit, own = replace(layer.circuit, outputs=layer.circuit.outputs[is_kept]), layer.detectors
    detectors = own and Detectors(own.gain[is_kept], own.offset[is_kept])
    return replace(layer, circuit=circuit, detectors=detectors)


def _with_inputs(layer: MeshLayer, is_kept: np.ndarray) -> MeshLayer:
    circuit, encoder = replace(layer.circuit, inputs=layer.circuit.inputs[is_kept]), layer.encoder
    if encoder and encoder.slope is not None and encoder.bias_rad is not None:
        encoder = replace(encoder, slope=encoder.slope[is_kept], bias_rad=encoder.bias_rad[is_kept])
    return replace(layer, circuit=circuit, encoder=encoder)
