"""Models in which only electronics learn. All that is fixed is in `encode`, and is done once."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from hwflow.nn.network import Network
from hwflow.nn.trainable import AS_DESIGNED, HardwareErrors, LayerErrors, Trainable
from hwflow.nn.transducers import Readout, grey_values, illuminate, intensity
from hwflow.training.setup import TrainingSetup

View = Callable[[Tensor], Tensor]
"""From a batch of samples to the (batch, values) that the first trained weights meet."""

_SAMPLES_FOR_SCALE = 2048
_MOST_VALUES_IN_SINGLE_PRECISION = 1 << 27
_LARGEST_STANDARD_VALUE = 1e4
_VARIANCE_FLOOR = 0.1
"""Of the mean variance. A pixel that is seldom lit would otherwise be magnified most."""


class LinearLayer(Trainable):
    """One linear layer on a fixed view of the samples: logistic regression, for classes.

    Its values are standardised, which `arrays` folds into its weights.
    """

    def __init__(self, view: View, setup: TrainingSetup, samples_at_once: int) -> None:
        super().__init__()
        self._view, self._device, self._at_once = view, setup.device, samples_at_once
        samples = setup.dataset.train.samples
        some = torch.from_numpy(samples[:: math.ceil(len(samples) / _SAMPLES_FOR_SCALE)])
        variance, self._mean = torch.var_mean(self._seen(some), 0, correction=0)
        is_table = samples.ndim == 2  # Its columns have units of their own.
        variance = variance + (0 if is_table else _VARIANCE_FLOOR * variance.mean())
        self._scale = torch.where(variance > 0, variance.rsqrt(), 0)
        values, outputs = len(self._mean), setup.dataset.outputs
        is_large = values * len(samples) > _MOST_VALUES_IN_SINGLE_PRECISION
        self._stored_as = torch.float16 if is_large else torch.float32
        # A step of the optimiser then moves the scores alike with any number of values.
        self._unit = 1 / math.sqrt(values)
        self.weight = nn.Parameter(torch.zeros(outputs, values, device=setup.device))
        self.bias = nn.Parameter(torch.zeros(outputs, device=setup.device))

    @property
    def encoding(self) -> View:
        return self._view

    def encode(self, samples: Tensor) -> Tensor:
        standard = (self._seen(samples) - self._mean) * self._scale
        return standard.clamp(-_LARGEST_STANDARD_VALUE, _LARGEST_STANDARD_VALUE).to(self._stored_as)

    def respond(self, encoded: Tensor, errors: HardwareErrors = AS_DESIGNED) -> Tensor:
        return nn.functional.linear(encoded.float(), self.weight * self._unit, self.bias)

    @torch.no_grad()
    def start_from(self, weight: np.ndarray, bias: np.ndarray) -> None:
        """Take the function of a layer that weighs the view's values as they are."""
        given = self.weight.new_tensor(weight)
        self.weight.copy_(torch.where(self._scale > 0, given / (self._unit * self._scale), 0))
        self.bias.copy_(self.bias.new_tensor(bias) + given @ self._mean)

    @torch.no_grad()
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The weight and bias of such a layer, with this one's function."""
        weight = (self.weight * self._unit * self._scale).double()
        return weight.numpy(force=True), (self.bias - weight @ self._mean.double()).numpy(
            force=True
        )

    @torch.no_grad()
    def _seen(self, samples: Tensor) -> Tensor:
        parts = samples.to(self._device).split(self._at_once)
        values = torch.cat([self._view(part) for part in parts])
        # A table of whole numbers is stored as integers.
        values = values.to(torch.promote_types(values.dtype, torch.float32))
        return (torch.view_as_real(values) if values.is_complex() else values).flatten(1)


class FixedMeshes(Trainable):
    """A network of meshes, behind masks or not, whose phases all stay as they are."""

    def __init__(self, network: Network, device: torch.device) -> None:
        """`network` is taken apart."""
        super().__init__()
        self._view, self._device = untrained_view(network), device
        self._at_once = network.samples_at_once
        for stage in network.stages:
            stage.add_module("mesh", _Matrix(stage.mesh.matrix(device).detach()))
        self.stages = network.layers
        camera = network.free_space.readout if network.free_space else None
        self.weight: Tensor | None = camera.weight if camera else None
        self.bias: Tensor | None = camera.bias if camera else None

    @property
    def encoding(self) -> View:
        return self._view

    @torch.no_grad()
    def encode(self, samples: Tensor) -> Tensor:
        parts = samples.to(self._device).split(self._at_once)
        return torch.cat([self._view(part) for part in parts])

    def respond(self, encoded: Tensor, errors: HardwareErrors = AS_DESIGNED) -> Tensor:
        values = (
            encoded
            if self.weight is None or self.bias is None
            else self.weight * encoded + self.bias
        )
        for stage in self.stages:
            values = stage(values, LayerErrors())
        return values


def untrained_view(network: Network) -> View:
    """What a network's camera reads or, where it has none, what enters its first mesh."""
    if (masks := network.eval().free_space) is None:
        return network.encode
    return lambda images: masks.readout.relative(masks.power(images))


def view_without_optics(network: Network) -> View:
    """The same, with a camera that looks straight at the input."""
    if (masks := network.eval().free_space) is None:
        return network.encode
    return lambda images: masks.readout.relative(_direct_power(masks.readout, images))


def _direct_power(readout: Readout, images: Tensor) -> Tensor:
    """What `Readout.detect` gives of the input itself. Each kernel's region gets a copy."""
    optics, tiles = readout.optics, readout.tiles
    field = illuminate(grey_values(images, optics), optics)
    if tiles is None:
        return readout.detect(field)
    border, side = (tiles.layout.lit_px - tiles.layout.image_px) // 2, tiles.layout.image_px
    region = intensity(field[:, border : border + side, border : border + side], optics.binning)
    frames = region.new_zeros(len(images), tiles.layout.camera_side**2)
    frames[:, tiles.pixels] = region.flatten(1).repeat(1, len(tiles.layout.tiles))
    return frames


class _Matrix(nn.Module):
    """Stands in for a mesh that never changes, and so need not be swept again."""

    def __init__(self, matrix: Tensor) -> None:
        super().__init__()
        self._transposed = matrix.T

    def forward(self, field: Tensor, errors: None) -> Tensor:
        return field.to(self._transposed.dtype) @ self._transposed
