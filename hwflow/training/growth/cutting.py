"""Remove the MZIs that are worth least for their price, until the chip is within its limits.

This is the optimal brain surgeon (Hassibi and Stork 1993): the curvature says how the other
parameters can best make up for a cut, and what is lost even so. It is far out where a gain would
have to make up for a coupling of zero. So each cut is tried, and taken back if it does more harm
than the next best promises.
"""

import numpy as np
from scipy.linalg import cho_solve

from hwflow.training.growth.detours import Detours
from hwflow.training.growth.model import Model
from hwflow.training.growth.tuning import Batch, Slopes
from hwflow.training.growth.usage import Market, inputs_behind

# A cut stands if it does no more than this many times the harm that was expected.
_TOLERANCE = 2.0


def cut_to(
    model: Model, batch: Batch, market: Market, most_full: float, fewest_mzis: float = 0
) -> Model:
    """Cut until no limit is over `most_full`.

    Only the crossings that each cut saves alone can be foreseen, and several save more together. So
    crossings by themselves take the model no lower than `fewest_mzis`.
    """
    crossings = float(market.crossings(model))

    def is_over(left: Model) -> bool:
        counted = crossings if left.mzis > fewest_mzis else 0
        return max(market.fullness(left, counted).values()) > most_full

    if not (model.mzis and is_over(model)):
        return model
    inputs, saved = _freed(model)
    worth, surgeon = market.cost(inputs, saved), _Surgeon(model, batch)
    is_cut, tried = np.zeros(model.mzis, bool), np.full(model.mzis, -np.inf)
    left = model
    while not is_cut.all() and is_over(left):
        expected = np.where(is_cut, np.inf, np.maximum(surgeon.harms(), tried) / worth)
        best = int(np.argmin(expected))
        trial, loss = surgeon.trial(best)
        harm, expected[best] = loss - surgeon.loss, np.inf
        if tried[best] == -np.inf and harm / worth[best] > _TOLERANCE * abs(expected.min()):
            tried[best] = harm / _TOLERANCE
            continue
        surgeon.commit(best, trial, loss)
        is_cut[best], crossings = True, crossings - max(saved[best], 0)
        left = _without(trial, is_cut)
    return left


def _without(model: Model, is_cut: np.ndarray) -> Model:
    parts = np.split(is_cut, np.cumsum([len(braid.couplings) for braid in model.braids]))
    pairs = zip(model.braids, parts, strict=False)
    return model.with_braids(
        b.without_mzis(b.mzis.subset(cut)) for b, cut in pairs
    ).without_unseen()


def _freed(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """For each MZI of all layers, the inputs and the crossings that would go with it."""
    is_leaf, is_bare = [], []
    for braid, read in zip(model.braids, model.read, strict=True):
        mzis = braid.is_busy.sum(0)
        is_leaf.append((mzis == 1) & ~np.isin(np.arange(braid.lines), braid.line_of[read]))
        is_bare.append(mzis == 0)
    bare_inputs, inputs, crossings = inputs_behind(model, is_bare), [], []
    for layer, (braid, lines) in enumerate(zip(model.braids, model.fed, strict=True)):
        behind = bare_inputs[layer - 1][model.braids[layer - 1].line_of] if layer else 0
        pair = np.array(braid.mzis[1:])
        inputs.append((is_leaf[layer] * (1 + behind))[pair].sum(0))
        if_free, if_gone = Detours(braid, lines).saved()
        crossings.append(np.where(is_leaf[layer][pair], if_gone, if_free).max(0))
    return np.concatenate(inputs), np.concatenate(crossings)


class _Surgeon:
    """A model and the inverse of its curvature, through a series of couplings set to zero."""

    def __init__(self, model: Model, batch: Batch) -> None:
        self._model, self._batch, self.loss = model, batch, batch.loss(model)
        slopes = Slopes(model, batch)
        factor, self._noise = slopes.factor(), slopes.mzi_noise
        self._inverse = cho_solve(factor, np.eye(len(factor[0])))
        self._places = np.concatenate([np.column_stack(each[:2]) for each in model.places])
        """(MZIs, 2): where each coupling's parts lie among the parameters."""

    def harms(self) -> np.ndarray:
        """The rise in loss that cutting each MZI is expected to cause."""
        places, values = self._places, self._couplings()[..., None]
        blocks = self._inverse[places[:, :, None], places[:, None]] + 1e-9 * np.eye(2)
        return (values * np.linalg.solve(blocks, values)).sum((1, 2)) / 2 - self._noise

    def trial(self, mzi: int) -> tuple[Model, float]:
        """The model after this cut, and its loss."""
        model = self._model.moved(-self._response(self._places[mzi]) @ self._couplings()[mzi])
        return model, self._batch.loss(model)

    def commit(self, mzi: int, model: Model, loss: float) -> None:
        own = self._places[mzi]
        self._inverse -= self._response(own) @ self._inverse[own]
        self._model, self.loss = model, loss

    def _couplings(self) -> np.ndarray:
        couplings = np.concatenate([braid.couplings for braid in self._model.braids])
        return np.column_stack([couplings.real, couplings.imag])

    def _response(self, own: np.ndarray) -> np.ndarray:
        """How all parameters best move with those of one MZI."""
        return np.linalg.solve(self._inverse[np.ix_(own, own)], self._inverse[own]).T
