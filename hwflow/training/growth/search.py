"""Grow a network to its budget, in rounds of adding MZIs and cutting others.

The chip first grows past its budget, and then comes back to it. From there on each round trades
MZIs for better ones, and the best that is within every limit is kept.
"""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np

from hwflow.config.training import Budget, Growth
from hwflow.design.network import Design
from hwflow.errors import DesignCheckError, InputError
from hwflow.training.growth.cutting import cut_to
from hwflow.training.growth.detectors import with_outputs_awake
from hwflow.training.growth.drawing import drawn
from hwflow.training.growth.model import Model
from hwflow.training.growth.sprouting import sprouted
from hwflow.training.growth.start import batch_of, obstacle_to_growth, seedling
from hwflow.training.growth.trims import chosen_trims
from hwflow.training.growth.tuning import Batch, tuned
from hwflow.training.growth.untangling import untangled
from hwflow.training.growth.usage import LIMITS, Market
from hwflow.training.loop.progress import progress_bar
from hwflow.training.pruning.candidate import Candidate, Pruner
from hwflow.training.pruning.fitting import Excess, Slot

log = logging.getLogger(__name__)
USUAL_DEPTH = 12
# Shares of the rounds: by the first the chip is at its largest, from the second it shrinks, and by
# the third it is back at its budget.
_GROWN, _SHRINKING, _SETTLED = 0.3, 0.5, 0.8
_FIRST_SIZE = 0.3
_FEWEST_NEW, _MOST_NEW_SHARE = 6, 0.4
# `turnover` is multiplied by this at first, and by one less at the end.
_FIRST_TURNOVER = 1.3
# While there is room for crossings, those of new MZIs cannot keep a round from growing this much.
_SUREST_GROWTH = 1.1
# Even while the chip grows, this share of it is cut in every round.
_ALWAYS_CUT = 0.04
_STEPS, _LAST_STEPS = 5, 40
# Tuning costs little for each sample, and on few it would fit their noise.
_TUNING_FACTOR = 6
_SWEEPS = 400
# A settled round that ends with this much more loss than the best is taken back.
_LASTING_HARM = 0.04
_ROUNDS_A_POINT = 5
_ATTEMPTS, _FEWEST_COLUMNS = 10, 2
# A young chip may be this far over its size, as it has yet to be untangled.
_LEEWAY = 1.03
_TIGHTENING = 0.95


@dataclass(frozen=True)
class _Shape:
    """What bounds the layout. It shrinks where the chip comes out too large."""

    columns: int
    widths: tuple[int, ...]
    """The most inputs of each layer."""
    limits: dict[str, float]

    def shrunk(self, excess: Excess, model: Model, market: Market) -> "_Shape":
        """Columns and crossings make a chip's length and its loss. Detectors make its height."""
        area = excess.shares.get("die_area_mm2", 0)
        longest = excess.largest_but("crossings")
        # Gratings and encoders take their part of either, whatever the meshes do.
        kept = float(np.clip(longest ** -(0.7 if area == longest else 2), 0.7, _TIGHTENING))
        narrower = (max(model.outputs, int(kept * len(lines))) for lines in model.fed[1:])
        widths = (self.widths[0], *narrower) if area > 1 or excess.problems else self.widths
        limits = dict(self.limits)
        # Fewer columns bring fewer crossings by themselves.
        if self.columns <= _FEWEST_COLUMNS or excess.shares.get("crossings", 0) > 1:
            limits["crossings"] = market.fewer_crossings(model, kept)
        return _Shape(max(_FEWEST_COLUMNS, int(kept * self.columns)), widths, limits)


def grow(pruner: Pruner, source: Design, slot: Slot, power_per_pi_mw: float) -> Candidate:
    """The best network found within `prune.budget` and the slot, in place of `source`'s meshes.

    Args:
        pruner: Has the data and the settings, and is told of some rounds for its curve.
        source: Gives the features, the activations, and the most that each layer may be wide.
        slot: Measures a design's chip against the package and the limits on its layout.
        power_per_pi_mw: What a heater draws for a phase of π.

    Raises:
        InputError: Growth has no model of `source`, or the budget holds not even its bare lines.
        DesignCheckError: No network was found that is within every limit.
    """
    settings, budget, setup = pruner.settings.growth, pruner.settings.budget, pruner.setup
    assert settings and budget
    if obstacle := obstacle_to_growth(source):
        raise InputError(f"prune.growth {obstacle}. Set it to null to prune instead.")
    train, validation = (
        batch_of(s, source, setup, settings.phase_sigma_pi)
        for s in (setup.dataset.train, setup.dataset.validation)
    )
    widths = tuple(len(circuit.inputs) for circuit in source.circuits)
    shape = _Shape(budget.depth or USUAL_DEPTH, widths, _limits(budget, slot, source))
    rng = np.random.default_rng(setup.seed)
    has_encoders = source.layers[0].encoder is not None
    for _ in range(_ATTEMPTS):
        market = Market(dict(shape.limits), has_encoders, settings.trimmed_share, power_per_pi_mw)
        search = _Search(pruner, settings, source, slot, market, shape, train, validation, rng)
        model, excess = search.run()
        if not excess.told:
            return search.record(model, "final")
        shape = shape.shrunk(excess, model, market)
        log.info(
            f"prune: growing again, with {shape.columns} columns and at most "
            f"{list(shape.widths)} inputs. {' '.join(excess.told)}"
        )
    raise DesignCheckError(
        f"Growth found no network that fits. {' '.join(excess.told)} Raise that limit, or use "
        "fewer layers."
    )


def _limits(budget: Budget, slot: Slot, source: Design) -> dict[str, float]:
    limits = budget.model_dump(include=set(LIMITS), exclude_none=True)
    limits["heaters"] = min(limits.get("heaters", math.inf), slot.heaters)
    if source.layers[0].encoder is None:
        limits["inputs"] = min(limits.get("inputs", math.inf), slot.input_fibres)
    # A limit of zero is one that the first whole thing passes.
    return {name: limit or 0.5 for name, limit in limits.items() if limit < math.inf}


@dataclass(frozen=True, eq=False)
class _Search:
    pruner: Pruner
    settings: Growth
    source: Design
    slot: Slot
    market: Market
    shape: _Shape
    train: Batch
    validation: Batch
    rng: np.random.Generator

    def run(self) -> tuple[Model, Excess]:
        """The best model within every limit or, with none, the last one and what it passes."""
        model = seedling(self.source, self.shape.columns, self.train)
        self._require_room(model)
        best, least_loss, is_sized, rounds = None, math.inf, False, self.settings.rounds
        with progress_bar("prune, growth", rounds) as advance:
            for number in range(1, rounds + 1):
                done = number / rounds
                model = self._round(model, done)
                advance()
                self._log(model, number)
                if number % _ROUNDS_A_POINT == 0:
                    self.record(model, "growth")
                fullest = self.market.fullest(model)
                # The first layout of full size shows whether this shape is worth going on with.
                if not is_sized and (fullest > _TIGHTENING or done >= _GROWN):
                    is_sized, excess = True, self._excess(model)
                    if excess.largest_but("crossings") > _LEEWAY * max(fullest, 1):
                        return model, excess
                if done < _SETTLED or not self._fits(model):
                    continue
                if (loss := self.validation.loss(model)) < least_loss:
                    best, least_loss = model, loss
                elif best and loss > (1 + _LASTING_HARM) * least_loss:
                    model = best
        return self._finished(best or model)

    def record(self, model: Model, stage: str) -> Candidate:
        return self.pruner.note(self._design(model), stage)

    def _round(self, model: Model, done: float) -> Model:
        """Add MZIs, and cut back to the size that is due when this share of the rounds is done."""
        settings, market, most = self.settings, self.market, 1 + self.settings.overshoot
        size = np.interp(done, [0, _GROWN, _SHRINKING, _SETTLED], [_FIRST_SIZE, most, most, 1])
        samples = round(settings.samples * min(1, _FIRST_SIZE + 2 * done))
        few, many = (self.train.drawn(model, n * samples, self.rng) for n in (1, _TUNING_FACTOR))
        fullness = market.fullness(model)
        room = max(size / max(*fullness.values(), 0.01) - 1, 0)
        share = min(settings.turnover * (_FIRST_TURNOVER - done) + room, _MOST_NEW_SHARE)
        count = max(_FEWEST_NEW, round(share * model.mzis))
        # Crossings rise about as the square of the MZIs.
        crossing_room = math.sqrt(size / max(fullness.get("crossings", 0), 0.01))
        fewest_mzis = model.mzis * min(crossing_room, _SUREST_GROWTH)

        if done <= _SHRINKING and self.source.classes:
            model = with_outputs_awake(model, few)
        model = sprouted(model, few, count, market, self.shape.widths, self.rng)
        model = self._tidied(tuned(model, many, _STEPS))
        most_full = min(size, (1 - _ALWAYS_CUT) * market.fullest(model))
        model = tuned(
            self._tidied(cut_to(model, few, market, most_full, fewest_mzis)), many, _STEPS
        )
        market.adjust(market.fullness(model))
        return model

    def _log(self, model: Model, number: int) -> None:
        if log.isEnabledFor(logging.DEBUG):
            shares = self.market.fullness(model)
            taken = ", ".join(f"{share:.0%} of {name}" for name, share in shares.items())
            loss = self.validation.loss(model)
            log.debug(f"prune: round {number}, validation loss {loss:.4f}, {taken}")

    def _tidied(self, model: Model) -> Model:
        model = model.with_braids(braid.with_couplings_up_to(1) for braid in model.braids)
        pairs = zip(model.braids, model.fed, strict=True)
        return model.with_braids(untangled(*pair, _SWEEPS, self.rng) for pair in pairs)

    def _fits(self, model: Model) -> bool:
        """Where the layout is too large, later rounds are also allowed fewer crossings."""
        if self.market.fullest(model) > 1:
            return False
        if is_over := bool(self._excess(model).told):
            self.market.limits["crossings"] = self.market.fewer_crossings(model, _TIGHTENING)
        return not is_over

    def _finished(self, model: Model) -> tuple[Model, Excess]:
        """Cut what is still over, and fit on many more samples, if that does better."""
        batch = self.train.drawn(model, _TUNING_FACTOR * self.settings.samples, self.rng)
        limits = replace(self.market, limits=self.shape.limits)
        while model.mzis and limits.fullest(model) > 1:
            model = cut_to(model, batch, limits, 1)
        excess, longer = self._excess(model), tuned(model, batch, _LAST_STEPS)
        is_better = self.validation.loss(longer) < self.validation.loss(model)
        if is_better and limits.fullest(longer) <= 1 and not (own := self._excess(longer)).told:
            return longer, own
        return model, excess

    def _require_room(self, seed: Model) -> None:
        for name, share in self.market.fullness(seed).items():
            if share > 1:
                raise InputError(
                    f"With no MZI, {len(seed.braids)} layers for {seed.outputs} outputs take "
                    f"{share * self.market.limits[name]:,.0f} of prune.budget.{name}, which is "
                    "more than it or the package allows. Raise it, or use fewer layers."
                )

    def _excess(self, model: Model) -> Excess:
        return self.slot.excess(self._design(model))

    def _design(self, model: Model) -> Design:
        """A model always gets the same φ heaters, so its chip is the one that was measured."""
        batch = self.train.drawn(model, self.settings.samples, np.random.default_rng(0))
        return drawn(model, chosen_trims(model, batch, self.market.trims(model)), self.source)
