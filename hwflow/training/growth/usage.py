"""What a model's chip takes of each limit, and what a change to it costs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hwflow.design.encoder.splitting import plan_tree
from hwflow.training.growth.braid import Braid
from hwflow.training.growth.model import Model
from hwflow.training.growth.untangling import Order
from hwflow.training.pruning.allowance import MEAN_PI_AN_INPUT

LIMITS = ("shifters", "heaters", "power_mw", "inputs", "crossings")
"""Those of `prune.budget` that can be counted without a layout."""
TRIM_BIAS_RAD = math.pi
"""A made chip may need any drive on a φ heater, so each is drawn at the mean of those."""

_USUAL_THETA_RAD = 0.8
# A price moves by this power of how full its limit is, beside the fullest.
_PRICE_GAIN = 2.0
_LOWEST_PRICE = 0.01
# No change is free, or the search would wander among those that gain nothing.
_LEAST_COST = 0.3
# Even with no limit on them, crossings cost length and light.
_A_CROSSING = 0.01


def count_loops(braid: Braid) -> int:
    """The phases between its MZIs that the inputs' own phases cannot set.

    They are the independent cycles of the graph whose points are lines and whose edges are MZIs.
    """
    _, first, second = braid.mzis
    joins = coo_array((np.ones(len(first)), (first, second)), (braid.lines, braid.lines))
    islands, _ = connected_components(joins, directed=False)
    return len(first) - braid.lines + islands


@cache
def _tree_crossings(inputs: int) -> int:
    levels = plan_tree(tuple(range(inputs)))
    return sum(len(column) for level in levels for column in level.crossings)


def _mesh_crossings(model: Model) -> int:
    return sum(order.crossings for order in map(Order.of, model.braids, model.fed))


@dataclass(frozen=True)
class Market:
    """The limits, by their names in `prune.budget`, and a price for each.

    A limit's price rises while it is the fullest, so that the search spends the others first.
    """

    limits: dict[str, float]
    has_encoders: bool
    trimmed_share: float
    """Of the loops, those that get a φ heater."""
    power_per_pi_mw: float
    prices: dict[str, float] = field(default_factory=dict)

    def trims(self, model: Model) -> int:
        return math.floor(self.trimmed_share * sum(map(count_loops, model.braids)))

    def crossings(self, model: Model) -> int:
        in_trees = sum(_tree_crossings(len(lines)) for lines in model.fed) * self.has_encoders
        return in_trees + _mesh_crossings(model)

    def fewer_crossings(self, model: Model, share: float) -> float:
        """A limit that leaves the encoders their crossings, and the meshes this share of theirs."""
        fewer = self.crossings(model) - (1 - share) * _mesh_crossings(model)
        return min(max(fewer, 1), self.limits.get("crossings", math.inf))

    def fullness(self, model: Model, crossings: float | None = None) -> dict[str, float]:
        """The share of each limit that the model takes. `crossings` are counted unless given."""
        crossings = self.crossings(model) if crossings is None else crossings
        theta_rad = sum(2 * np.arctan(np.abs(braid.couplings)).sum() for braid in model.braids)
        inputs = sum(map(len, model.fed))
        taken = self._taken(model.mzis, self.trims(model), inputs, crossings, theta_rad)
        # A tree has one split fewer than it has inputs.
        taken["heaters"] -= len(model.braids) * self.has_encoders
        return {name: taken[name] / limit for name, limit in self.limits.items()}

    def fullest(self, model: Model) -> float:
        return max(self.fullness(model).values())

    def cost(self, inputs: np.ndarray, crossings: np.ndarray) -> np.ndarray:
        """Of an MZI that brings these along, over that of one that brings none."""
        bare = self._cost(np.zeros(()), np.zeros(()))
        return np.maximum(
            self._cost(inputs, crossings) / bare + _A_CROSSING * crossings, _LEAST_COST
        )

    def adjust(self, fullness: Mapping[str, float]) -> None:
        """Raise the price of what is fullest, and lower the others."""
        moved = {n: self.prices.get(n, 1.0) * share**_PRICE_GAIN for n, share in fullness.items()}
        highest = max(moved.values()) or 1.0
        self.prices.update({n: max(price / highest, _LOWEST_PRICE) for n, price in moved.items()})

    def _cost(self, inputs: np.ndarray, crossings: np.ndarray) -> np.ndarray:
        # Each MZI pays as if it closed a loop. Were those on new inputs let off, the search would
        # fill the chip with trees, which gain at once and lead nowhere.
        taken = self._taken(1, self.trimmed_share, inputs, crossings, _USUAL_THETA_RAD)
        shares = (self.prices.get(n, 1.0) * taken[n] / limit for n, limit in self.limits.items())
        return sum(shares, np.full(np.shape(inputs + crossings), 1e-9))

    def _taken(
        self, mzis: int, trims: float, inputs: Any, crossings: Any, theta_rad: float
    ) -> dict[str, Any]:
        """Of each limit. The counts may be numbers or arrays."""
        encoded = inputs * self.has_encoders
        meshes_pi = (theta_rad + TRIM_BIAS_RAD * trims) / math.pi
        encoders_pi = MEAN_PI_AN_INPUT["tree"] * encoded
        return {
            "shifters": mzis + trims,
            "heaters": mzis + trims + 2 * encoded,
            "power_mw": (meshes_pi + encoders_pi) * self.power_per_pi_mw,
            "inputs": inputs,
            "crossings": crossings,
        }


def inputs_behind(model: Model, is_spare: list[np.ndarray]) -> list[np.ndarray]:
    """For each line of each layer, the inputs that come and go with it.

    A spare line is one such input. If its detector reads a spare line too, that is another.
    """
    counts = [is_spare[0].astype(int)]
    for before, spare in zip(model.braids, is_spare[1:], strict=False):
        counts.append(spare * (1 + counts[-1][before.line_of]))
    return counts
