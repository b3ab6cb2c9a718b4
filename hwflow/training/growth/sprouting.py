"""Add the MZIs that lower the loss most for their price.

Any two lines that are idle in a column are a candidate. A rough score picks a shortlist from all of
them. Each of those is then valued by a Gauss–Newton step in which all other parameters move too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from hwflow.training.growth.braid import Braid, Sites
from hwflow.training.growth.detectors import with_spare_detectors_levelled
from hwflow.training.growth.detours import Detours
from hwflow.training.growth.model import Model
from hwflow.training.growth.tuning import ROUNDING, Batch, Slopes
from hwflow.training.growth.usage import Market, inputs_behind

_LISTED_FOR_EACH, _FEWEST_LISTED = 12, 150
# The rough score is only rough, so chance decides among those that are close.
_JITTER = 0.4
# Offsets and the MZIs that exist can make most of what a line's mean field would add.
_SHARE_OF_MEAN = 0.05
# Real inputs and real couplings would stay real for ever, so each starts with some phase.
_FIRST_COUPLING = 0.003


@dataclass(frozen=True, eq=False)
class _Shortlist:
    sites: list[Sites]
    """For each layer. The first line is the one that comes to the other."""
    cost: np.ndarray
    """Of all layers' sites, end to end."""


def sprouted(
    model: Model,
    batch: Batch,
    count: int,
    market: Market,
    widths: Sequence[int],
    rng: np.random.Generator,
) -> Model:
    """Up to `count` more MZIs, which hardly couple yet. A layer keeps to its width in inputs."""
    model = with_spare_detectors_levelled(model, batch)
    detours = [
        Detours(*pair, with_stretch=True) for pair in zip(model.braids, model.fed, strict=True)
    ]
    listed = max(_LISTED_FOR_EACH * count, _FEWEST_LISTED)
    shortlist = _shortlist(model, batch, listed, market, detours, widths, rng)
    layer_of = np.repeat(np.arange(len(detours)), [len(s.column) for s in shortlist.sites])
    if not len(layer_of):
        return model
    every = Sites(*np.concatenate(shortlist.sites, axis=1))
    valuation = _Valuation(Slopes(model, batch, shortlist.sites))
    chosen: list[int] = []
    is_open, grown = np.ones(len(layer_of), bool), model
    while len(chosen) < count and is_open.any():
        best = int(np.argmax(np.where(is_open, valuation.gains() / shortlist.cost, -np.inf)))
        site, layer, is_open[best] = every.subset(np.array([best])), layer_of[best], False
        coupling = _FIRST_COUPLING * np.exp(2j * np.pi * rng.random())
        larger = grown.with_braid(layer, grown.braids[layer].with_mzis(site, coupling))
        if all(len(lines) <= width for lines, width in zip(larger.fed, widths, strict=True)):
            grown, chosen = larger, [*chosen, best]
            valuation.take(best)
            shares_a_line = np.isin(every[1:], site[1:]).any(0)
            is_open &= ~(shares_a_line & (layer_of == layer) & (every.column == site.column))
    taken = np.array(chosen, int)
    return grown.with_braids(
        replace(braid, height=ways.heights_for(every.subset(taken[layer_of[taken] == layer])))
        for layer, (braid, ways) in enumerate(zip(grown.braids, detours, strict=True))
    )


def _shortlist(
    model: Model,
    batch: Batch,
    count: int,
    market: Market,
    detours: list[Detours],
    widths: Sequence[int],
    rng: np.random.Generator,
) -> _Shortlist:
    """The best pairs of lines by rough gain over cost, each at its best column."""
    slopes = Slopes(model, batch, every_line=True)
    is_spare = [
        ~np.isin(np.arange(b.lines), fed) for b, fed in zip(model.braids, model.fed, strict=True)
    ]
    new_inputs, found = inputs_behind(model, is_spare), []
    for layer, braid in enumerate(model.braids):
        crossings = detours[layer].added()
        cost = market.cost(new_inputs[layer][:, None], crossings)
        score = _rough_gains(braid, *slopes.inputs[layer], slopes.root_weights) / cost
        can_host = ~braid.is_busy & ~is_spare[layer]
        can_come = ~braid.is_busy & (~is_spare[layer] | (len(model.fed[layer]) < widths[layer]))
        score *= can_come[:, :, None] & can_host[:, None] & ~np.eye(braid.lines, dtype=bool)
        is_seen = braid.seen(model.read[layer])[:-1]
        score *= is_seen[:, :, None] | is_seen[:, None]
        score *= rng.lognormal(0, _JITTER, score.shape)
        best = score.max(0)
        first, second = np.nonzero(best > best.T)
        sites = Sites(score.argmax(0)[first, second], first, second)
        found.append((sites, score[sites], cost[sites]))
    least = np.sort(np.concatenate([scores for _, scores, _ in found]))[-count:].min(initial=np.inf)
    return _Shortlist(
        [sites.subset(scores >= least) for sites, scores, _ in found],
        np.concatenate([cost[scores >= least] for _, scores, cost in found]),
    )


def _rough_gains(
    braid: Braid, fields: np.ndarray, pull: np.ndarray, root_weights: np.ndarray
) -> np.ndarray:
    """(column, line, line): a new coupling's squared gradient over an estimate of its curvature.

    Light and gradient are both linear in their values at the inputs, so their moments at any column
    follow from those there.
    """
    light, pull = fields[0] + 1j * fields[1], pull[0] + 1j * pull[1]
    matrices = braid.matrices()[:-1]
    adjoints = matrices.conj().transpose(0, 2, 1)
    gradient = matrices @ (light @ (pull.conj() * root_weights).T) @ adjoints
    gradient = gradient - gradient.conj().transpose(0, 2, 1)
    share = np.square(np.abs(pull)).sum(0)
    share /= share.sum() + 1e-30
    varying = (light - (1 - _SHARE_OF_MEAN**0.5) * (light @ share)[:, None]) * np.sqrt(share)
    lit, pulled = (
        np.abs((matrices @ (each @ each.conj().T) * matrices.conj()).sum(2))
        for each in (varying, pull)
    )
    curvature = lit[:, :, None] * pulled[:, None]
    curvature = curvature + curvature.transpose(0, 2, 1)
    return np.square(np.abs(gradient)) / (curvature + 1e-6 * curvature.mean() + 1e-30)


class _Valuation:
    """Orthogonal least squares: what each candidate gains beyond the parameters and those taken.

    Arrays are (part, candidate, …), for the real and the imaginary part of a coupling.
    """

    def __init__(self, slopes: Slopes) -> None:
        self._rows = rows = np.concatenate(slopes.by_candidate, axis=1)
        self._noise = slopes.candidate_noise
        lower, flat = slopes.factor()[0], rows.reshape(-1, rows.shape[2])
        shared = solve_triangular(
            lower, slopes.by_parameter @ flat.T, lower=True, check_finite=False
        )
        self._explained = shared.T.reshape(2, rows.shape[1], -1)
        """Each row's part along orthonormal directions in which the model can move already."""
        own = solve_triangular(lower, slopes.by_parameter @ slopes.root_weights, lower=True)
        self._gradient = rows @ slopes.root_weights - self._explained @ own
        self._curvature = _products(rows).astype(float)
        self._curvature += np.eye(2) * (ROUNDING * self._curvature + slopes.damping)
        self._curvature -= _products(self._explained)

    def gains(self) -> np.ndarray:
        gradient = self._gradient.T[..., None]
        return (gradient * np.linalg.solve(self._curvature, gradient)).sum((1, 2)) / 2 - self._noise

    def take(self, candidate: int) -> None:
        shared = self._rows @ self._rows[:, candidate].T
        shared = shared - self._explained @ self._explained[:, candidate].T
        energies, modes = np.linalg.eigh(self._curvature[candidate])
        whitening = modes / np.sqrt(np.maximum(energies, 1e-30))
        explained = shared @ whitening
        self._gradient = self._gradient - explained @ (self._gradient[:, candidate] @ whitening)
        self._curvature = self._curvature - _products(explained)
        self._explained = np.concatenate([self._explained, explained], axis=2)


def _products(rows: np.ndarray) -> np.ndarray:
    """(candidates, 2, 2): the inner products of each candidate's two rows."""
    return np.einsum("acs,bcs->cab", rows, rows)
