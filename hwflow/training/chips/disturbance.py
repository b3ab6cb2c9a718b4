"""Give a network the errors of a made chip, for training or for a trial."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from hwflow.design.variation import KnownErrors, heater_errors
from hwflow.nn.network import Network
from hwflow.nn.trainable import HardwareErrors, LayerErrors
from hwflow.training.chips.fabrication import Fabrication
from hwflow.training.loop.fit import Disturbance


def phase_noise(model: Network, sigma_pi: float) -> Disturbance | None:
    """CHAMP's errors: Gaussian, of `sigma_pi`·π, on the driven heaters, and all else exact."""
    if not (model.stages and sigma_pi):
        return None
    circuits = model.source.circuits

    def draw(rng: np.random.Generator) -> HardwareErrors:
        drawn = [heater_errors(each, each.driven, sigma_pi * np.pi, rng) for each in circuits]
        return HardwareErrors([LayerErrors(errors) for errors in drawn])

    return Disturbance(draw)


def made_chip(
    model: Network,
    fabrication: Fabrication,
    sources: Collection[str],
    known: Sequence[KnownErrors] = (),
    sigma_pi: float = 0.0,
) -> Disturbance:
    """Draws the `sources` of `fabrication`, and any phase noise, for a model of its meshes.

    The heat of the model's own phases is in every draw, and so are the `known` errors of one chip.
    """
    noise = phase_noise(model, sigma_pi)
    noise_shares = [share * ("receiver" in sources) for share in fabrication.noise_shares]
    last: dict[bytes, list[KnownErrors]] = {}

    def steady_errors() -> list[KnownErrors]:
        """Worked out again only if the phases have changed, which in trials they do not."""
        meshes = [stage.mesh.circuit() for stage in model.stages]
        key = b"".join(mesh.phase_rad.tobytes() + mesh.heater.tobytes() for mesh in meshes)
        if key not in last:
            driving = fabrication.of_driving(meshes, has_dac_steps="drive" in sources)
            last.clear()
            last[key] = _summed(driving, known) if known else driving
        return last[key]

    def draw(rng: np.random.Generator) -> HardwareErrors:
        drawn = _summed(steady_errors(), fabrication.drawn(sources, rng))
        layers = _by_part(fabrication, drawn, noise_shares)
        if noise:
            pairs = zip(layers, noise.draw(rng).layers, strict=True)
            layers = [
                replace(own, mesh=own.mesh + more.mesh)
                for own, more in pairs
                if own.mesh and more.mesh
            ]
        return HardwareErrors(layers)

    quiet = [0.0] * len(noise_shares)
    return Disturbance(draw, lambda: HardwareErrors(_by_part(fabrication, steady_errors(), quiet)))


def _summed(first: Sequence[KnownErrors], second: Sequence[KnownErrors]) -> list[KnownErrors]:
    return [one + other for one, other in zip(first, second, strict=True)]


def _by_part(
    fabrication: Fabrication, errors: Sequence[KnownErrors], noise_shares: Sequence[float]
) -> list[LayerErrors]:
    layers = []
    for laid, whole, noise_share in zip(fabrication.layers, errors, noise_shares, strict=True):
        encoder, mesh = whole.cut_at(len(laid.feed)) if laid.feed else (None, whole)
        layers.append(LayerErrors(mesh, encoder, noise_share))
    return layers
