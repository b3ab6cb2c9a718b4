"""A network of braids, with detectors between them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hwflow.design.activation import Activation
from hwflow.nn.activation import passed_on
from hwflow.training.growth import sweep
from hwflow.training.growth.braid import Braid

_LEAST_GAIN_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Model:
    braids: tuple[Braid, ...]
    activations: tuple[Activation, ...]
    outputs: int
    """The last layer's first outputs are the network's."""

    @cached_property
    def ports(self) -> list[np.ndarray]:
        """The inputs that each layer uses, and then the network's outputs."""
        ports = [np.arange(self.outputs)]
        for braid in reversed(self.braids):
            ports.insert(0, np.flatnonzero(braid.seen(ports[0])[0]))
        return ports

    @property
    def fed(self) -> list[np.ndarray]:
        """Each layer's inputs, which are also its lines on the chip."""
        return self.ports[:-1]

    @property
    def read(self) -> list[np.ndarray]:
        return self.ports[1:]

    @property
    def mzis(self) -> int:
        return sum(len(braid.couplings) for braid in self.braids)

    def with_braids(self, braids: Iterable[Braid]) -> "Model":
        return replace(self, braids=tuple(braids))

    def with_braid(self, layer: int, braid: Braid) -> "Model":
        return self.with_braids((*self.braids[:layer], braid, *self.braids[layer + 1 :]))

    def without_unseen(self) -> "Model":
        return self.with_braids(map(Braid.without_unseen, self.braids, self.read))

    @cached_property
    def places(self) -> list[list[np.ndarray]]:
        """Where each layer's parameters lie in a step or a gradient.

        They are the couplings' real parts, their imaginary ones, the gains and the offsets.
        """
        pairs = zip(self.braids, self.read, strict=True)
        sizes = [[len(braid.couplings)] * 2 + [len(read)] * 2 for braid, read in pairs]
        parts = np.split(np.arange(np.sum(sizes)), np.cumsum(sizes)[:-1])
        return [parts[4 * layer : 4 * layer + 4] for layer in range(len(sizes))]

    def moved(self, step: np.ndarray) -> "Model":
        """A gain grows by its step's share of itself, so an offset can make up for it exactly."""
        braids = []
        for braid, read, places in zip(self.braids, self.read, self.places, strict=True):
            real, imag, gain_share, more_offset = (step[place] for place in places)
            log_gain, offset = braid.log_gain.copy(), braid.offset.copy()
            log_gain[read] += np.log(np.maximum(1 + gain_share, _LEAST_GAIN_SHARE))
            offset[read] += more_offset
            coupled = braid.with_mzis(braid.mzis, braid.couplings + real + 1j * imag)
            braids.append(replace(coupled, log_gain=log_gain, offset=offset))
        return self.with_braids(braids)


class Detection:
    """Some outputs of one layer for some samples, and the way back for their gradient."""

    def __init__(
        self, braid: Braid, activation: Activation, fields: np.ndarray, read: np.ndarray
    ) -> None:
        self.fields, self.read, self._lines = fields, read, braid.line_of[read]
        self._detected = torch.from_numpy(fields[:, self._lines])
        self._power_gain = torch.from_numpy(np.exp(2 * braid.log_gain[read, None])).float()
        real, imag = self._detected
        self._power = (real * real).addcmul_(imag, imag).mul_(self._power_gain).requires_grad_()
        offset = torch.from_numpy(braid.offset[read, None]).float()
        self._offset = offset.expand_as(real).requires_grad_()
        self.values = passed_on(self._power, self._offset, activation)
        """(outputs, samples)"""

    def pulled(self, by_values: Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From the gradient by `values`, each sample's by the fields, log gains and offsets."""
        by_power, by_offset = torch.autograd.grad(
            self.values, (self._power, self._offset), by_values
        )
        by_power = 2 * by_power
        pull = np.zeros(self.fields.shape, np.float32)
        pull[:, self._lines] = (self._detected * (by_power * self._power_gain)).numpy()
        return pull, (by_power * self._power.detach()).numpy(), by_offset.numpy()


def detect(
    model: Model, fields: np.ndarray, noise: sweep.Noise, every_output: bool = False
) -> list[Detection]:
    """Send (2, lines, samples) input fields through the network. They are overwritten.

    With `every_output`, the lines that are not on the chip carry their light too.
    """
    detections: list[Detection] = []
    for braid, activation, read in zip(model.braids, model.activations, model.read, strict=True):
        if detections:
            fields = np.zeros(fields.shape, np.float32)
            fields[0, detections[-1].read] = detections[-1].values.detach().numpy()
        sweep.forward(fields, braid.mzis, braid.couplings, noise, len(detections))
        is_last = len(detections) == len(model.braids) - 1
        outputs = np.arange(braid.lines) if every_output and not is_last else read
        detections.append(Detection(braid, activation, fields, outputs))
    return detections
