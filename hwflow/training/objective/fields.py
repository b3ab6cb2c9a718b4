"""Pairs of complex fields: linear transforms, and mode sorters."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from hwflow.config.flow import Model
from hwflow.config.training import Train
from hwflow.data import Dataset, Split
from hwflow.errors import InputError
from hwflow.training.objective.base import Lesson, Outputs
from hwflow.training.objective.light import (
    TINY,
    LightObjective,
    beside_targets,
    by_wavelength,
    decibels,
    fidelity,
    power,
    squared,
)

EFFICIENCY_WEIGHT = 0.02
"""Of −log(efficiency) in a transform's loss, which would otherwise not mind losing light."""
CROSSTALK_WEIGHT = 2.0
"""Beside −log(efficiency) in a sorter's loss. It keeps light from being shared out among ports."""
LOG_CROSSTALK_WEIGHT, LOW_CROSSTALK = 0.1, 0.01
"""A sorter also gives up this much of a decibel of loss for one of crosstalk, until that is low."""
FAINT = 0.03
"""Added to the share that a mode's own port takes. At first that is nearly none, and the gradient
of its logarithm would be so large that Adam took small steps for the rest of training."""
SAME_PORT, SEPARATE_PORTS = 0.999, 0.01
"""Two targets are one port above the first fidelity, and have a crosstalk below the second."""
_MOST_PORTS = 2048
_ALL_PAIRS = (0, 2)


class _Fields(LightObjective):
    blind_guess = "random light"

    def readout(self, model: Model) -> str:
        on_ports = len(self.dataset.target.shape) == 1
        kind = "mesh" if on_ports else "diffractive"
        if model.kind != kind:
            raise InputError(
                f"Fields shaped (samples, {'ports' if on_ports else 'rows, columns'}) need "
                f"model.kind: {kind}. Even a single pair needs that first axis."
            )
        if on_ports and model.mesh.hidden:
            raise InputError(
                "Detectors between layers would lose the fields' phases. Remove model.mesh.hidden."
            )
        self._check_wavelengths(model)
        return "field"

    def blind_score(self, split: Split) -> float:
        return 1 / float(np.prod(self.dataset.target.shape))


class FieldMatching(_Fields):
    """A linear transform. All pairs share one free complex factor at each wavelength.

    So the phases and strengths between pairs count, and any sum of inputs gives the same sum of
    outputs.
    """

    def __init__(self, dataset: Dataset, device: torch.device, lesson: Lesson | None) -> None:
        super().__init__(dataset, device, lesson)
        self._launched = _launched(dataset.train).to(device)

    def check_training(self, settings: Train) -> None:
        super().check_training(settings)
        if settings.batch_size < min(2, len(self.targets)):
            raise InputError("Only a batch shows the phases between pairs. Raise train.batch_size.")

    def loss(self, outputs: Tensor, samples: Tensor) -> Tensor:
        given, wanted = by_wavelength(outputs), by_wavelength(self.targets[samples])
        passed = power(given, _ALL_PAIRS) / self._launched[samples].sum()
        mismatch = 1 - fidelity(given, wanted, _ALL_PAIRS)
        return len(samples) * (mismatch - EFFICIENCY_WEIGHT * (passed + TINY).log()).mean()

    def errors(self, outputs: Outputs, split: Split) -> np.ndarray:
        given, wanted = beside_targets(outputs, split)
        factor = (given.conj() * wanted).sum(_ALL_PAIRS) / (power(given, _ALL_PAIRS) + TINY)
        missed = power(wanted - factor[:, None] * given, 2) / (power(wanted, 2).mean(0) + TINY)
        return missed.mean(1).numpy()

    def figures(self, outputs: Outputs, split: Split) -> dict[str, float]:
        given, wanted = beside_targets(outputs, split)
        likeness = fidelity(given, wanted, _ALL_PAIRS)
        coupled = likeness * power(given, _ALL_PAIRS) / _launched(split).sum()
        figures = {
            "fidelity": float(likeness.mean()),
            "insertion_loss_db": -decibels(coupled.mean()),
        }
        if (ports := _separate_ports(split)) is not None:
            figures["crosstalk_db"] = decibels(ports.crosstalk(ports.powers(given)).max())
        return figures

    def exhibits(self, outputs: Outputs, split: Split) -> dict[str, np.ndarray]:
        ports = _separate_ports(split)
        return super().exhibits(outputs, split) | (ports.exhibits(outputs, split) if ports else {})


class ModeSorting(_Fields):
    """Each input goes to its own target, at any phase, and as little as can be to the others."""

    @cached_property
    def _ports(self) -> "Ports":
        return Ports(self.targets)

    @cached_property
    def _launched(self) -> Tensor:
        return _launched(self.dataset.train).to(self.device)

    def loss(self, outputs: Tensor, samples: Tensor) -> Tensor:
        ports = self._ports
        powers = ports.powers(by_wavelength(outputs)) / self._launched[samples, None, None]
        own = ports.own(powers, samples) + FAINT
        crosstalk = ports.leaked(powers, samples) / own
        in_decibels = LOG_CROSSTALK_WEIGHT * (crosstalk / LOW_CROSSTALK).log1p()
        return (CROSSTALK_WEIGHT * crosstalk + in_decibels - own.log()).mean(1).sum()

    def errors(self, outputs: Outputs, split: Split) -> np.ndarray:
        return 1 - fidelity(*beside_targets(outputs, split), 2).mean(1).numpy()

    def figures(self, outputs: Outputs, split: Split) -> dict[str, float]:
        ports = Ports(torch.from_numpy(split.labels))
        shares = ports.shares(outputs, split)
        own = ports.own(shares)
        return {
            self.score_name: float(1 - self.errors(outputs, split).mean()),
            "insertion_loss_db": -decibels(own.mean()),
            "crosstalk_db": decibels(ports.crosstalk(shares).max()),
            "mode_dependent_loss_db": decibels(own.max()) - decibels(own.min()),
        }

    def exhibits(self, outputs: Outputs, split: Split) -> dict[str, np.ndarray]:
        ports = Ports(torch.from_numpy(split.labels))
        return super().exhibits(outputs, split) | ports.exhibits(outputs, split)


class ModeSortingInSpace(ModeSorting):
    """Scored by the share of each input that its target takes.

    Masks can scatter light right out of the window, which a fidelity would not show.
    """

    score_name = "efficiency"

    def errors(self, outputs: Outputs, split: Split) -> np.ndarray:
        ports = Ports(torch.from_numpy(split.labels))
        return 1 - ports.own(ports.shares(outputs, split)).mean(1).numpy()


class Ports:
    """The distinct fields among targets, as fibres that took just those fields would see them."""

    def __init__(self, targets: Tensor) -> None:
        wanted = by_wavelength(targets)
        fields = wanted.flatten(0, 1)
        fields = fields / (power(fields, 1)[:, None] + TINY).sqrt()
        likeness = squared(fields @ fields.mH)
        first_alike = (likeness > SAME_PORT).byte().argmax(1)
        distinct, numbers = first_alike.unique(return_inverse=True)
        self.fields = fields[distinct]
        self.is_own = numbers.view(wanted.shape[:2])[..., None] == distinct.argsort()
        """As (samples, wavelengths, ports)."""
        between = likeness[distinct[:, None], distinct].fill_diagonal_(0)
        self.are_separate = len(distinct) > 1 and bool(between.max() < SEPARATE_PORTS)

    def powers(self, given: Tensor) -> Tensor:
        """What each port takes of fields by wavelength, as (samples, wavelengths, ports)."""
        return squared(given @ self.fields.to(given.dtype).mH)

    def own(self, powers: Tensor, samples: Tensor | slice = slice(None)) -> Tensor:
        return (powers * self.is_own[samples]).sum(2)

    def leaked(self, powers: Tensor, samples: Tensor | slice = slice(None)) -> Tensor:
        return (powers * ~self.is_own[samples]).sum(2)

    def crosstalk(self, powers: Tensor) -> Tensor:
        """The power that each input puts into all other ports, over that in its own."""
        return self.leaked(powers) / (self.own(powers) + TINY)

    def shares(self, outputs: Outputs, split: Split) -> Tensor:
        """`powers`, over the power of each sample of `split`."""
        return self.powers(beside_targets(outputs, split)[0]) / _launched(split)[:, None, None]

    def exhibits(self, outputs: Outputs, split: Split) -> dict[str, np.ndarray]:
        return {"coupling": self.shares(outputs, split).numpy()}


def _separate_ports(split: Split) -> Ports | None:
    """A transform has a crosstalk only if its targets are all lit, and do not overlap."""
    targets = torch.from_numpy(split.labels)
    if len(targets) > _MOST_PORTS or not power(by_wavelength(targets), 2).all():
        return None
    ports = Ports(targets)
    return ports if ports.are_separate else None


def _launched(split: Split) -> Tensor:
    """The power of each input."""
    return power(torch.from_numpy(split.samples).flatten(1), 1)
