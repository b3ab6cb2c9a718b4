"""Choose the guides that get a φ heater.

A made chip scrambles the phase of every guide. Detectors see only the phase round each loop of
guides, and the encoder can set the loops that pass through the inputs. So a heater on each guide
outside a spanning tree of the MZIs can restore the drawn function exactly. With fewer heaters than
that, they go to the loops whose phase the loss feels most.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from hwflow.training.growth.braid import Braid
from hwflow.training.growth.model import Model
from hwflow.training.growth.tuning import Batch, Slopes


class Trim(NamedTuple):
    layer: int
    column: int
    """The heater lies ahead of this column."""
    line: int


class _Guide(NamedTuple):
    sensitivity: float
    """The mean squared gradient of the loss by its phase."""
    mzis: tuple[int, int]
    line: int
    columns: range
    """Those that it lies ahead of."""

    @property
    def shared_columns(self) -> list[int]:
        """A column of φ heaters is as long as one of MZIs, so they keep to every other."""
        return [column for column in self.columns if column % 2]


def chosen_trims(model: Model, batch: Batch, count: int) -> list[Trim]:
    """The `count` heaters that a made chip needs most. Each corrects a loop of its own."""
    offered = []
    by_layer = zip(model.braids, Slopes(model, batch).by_phase, strict=True)
    for layer, (braid, by_phase) in enumerate(by_layer):
        # The tree takes the guides that matter most, so each heater is on its loop's weakest guide,
        # whose sensitivity is then that of the loop.
        guides, tree = _guides(braid, by_phase), DisjointSet(range(len(by_phase)))
        for guide in sorted(guides, key=lambda g: (bool(g.shared_columns), -g.sensitivity)):
            if not tree.merge(*guide.mzis):
                column = (guide.shared_columns or guide.columns)[0]
                offered.append((guide.sensitivity, Trim(layer, column, guide.line)))
    return [trim for _, trim in sorted(offered, reverse=True)[:count]]


def _guides(braid: Braid, by_phase: np.ndarray) -> list[_Guide]:
    """Those from one MZI to another.

    No detector sees the phase of the last guide on a line, and a phase that is common to an MZI's
    inputs passes through it. That gives each guide's gradient from those by the differences.
    """
    by_guide = np.zeros((braid.lines, by_phase.shape[1]), np.float32)
    following: dict[int, int] = {}
    guides, columns = [], braid.mzis.column.tolist()
    for mzi in reversed(range(len(columns))):
        pair = int(braid.mzis.first[mzi]), int(braid.mzis.second[mzi])
        for line in pair:
            if (later := following.get(line)) is not None:
                span = range(columns[mzi] + 1, columns[later] + 1)
                guides.append(
                    _Guide(float(by_guide[line] @ by_guide[line]), (mzi, later), line, span)
                )
            following[line] = mzi
        common = by_guide[pair[0]] + by_guide[pair[1]]
        by_guide[pair[0]], by_guide[pair[1]] = (
            (common + by_phase[mzi]) / 2,
            (common - by_phase[mzi]) / 2,
        )
    return guides
