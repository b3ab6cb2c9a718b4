"""Which shapes meet, worked out once for each distinct arrangement of two outlines."""

from dataclasses import dataclass, replace
from functools import cached_property

import klayout.db as db
import numpy as np
import shapely

from hwflow.verify.geometry.grouping import distinct, fingerprint
from hwflow.verify.geometry.shapes import Shapes, from_region, moved, place


@dataclass(frozen=True, eq=False)
class Pairs:
    """Shapes `first[k]` and `second[k]` lie as `a[case[k]]` and `b[case[k]]` do.

    A case is drawn with the first shape at the origin.
    """

    first: np.ndarray
    second: np.ndarray
    case: np.ndarray
    a: np.ndarray
    b: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Pairs":
        kept, case = np.unique(self.case[chosen], return_inverse=True)
        return Pairs(self.first[chosen], self.second[chosen], case, self.a[kept], self.b[kept])

    @cached_property
    def _shared(self) -> np.ndarray:
        return shapely.intersection(self.a, self.b)

    def renumbered(self, numbers: np.ndarray) -> "Pairs":
        """The same pairs, with shape k of the first set now called `numbers[k]`."""
        return replace(self, first=numbers[self.first])

    def shared_area(self) -> np.ndarray:
        return shapely.area(self._shared)[self.case]

    def shared_length(self) -> np.ndarray:
        """The length of the edge along which two shapes abut."""
        return shapely.length(self._shared)[self.case]

    def shared_centre(self, first: Shapes) -> np.ndarray:
        """The middle of what two touching shapes share."""
        centres = shapely.get_coordinates(shapely.centroid(self._shared))
        return centres[self.case] + first.at[self.first]


def meeting(first: Shapes, second: Shapes | None = None, reach_nm: int = 0) -> Pairs:
    """The pairs no more than `reach_nm` apart; within `first` alone, each pair once.

    The shapes of `second` are copied, so it should hold the simpler ones.
    """
    other = first if second is None else second
    i, j = first.candidates(other, reach_nm)
    keys = np.sort((i * len(other) + j)[i < j if second is None else slice(None)])
    i, j = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(len(other), 1))
    offset = other.at[j] - first.at[i]
    example, case = distinct(fingerprint(first.outline[i], other.outline[j], *offset.T))
    a, b = first.unplaced_of(i[example]), moved(other.unplaced_of(j[example]), offset[example])
    near = shapely.dwithin(a, b, reach_nm) if reach_nm else shapely.intersects(a, b)
    return Pairs(i, j, case, a, b)[near[case]]


def locate(shapes: Shapes, points: np.ndarray) -> np.ndarray:
    """A shape under each point, or -1."""
    pairs = meeting(shapes, place([(db.Polygon(db.Box(-1, -1, 2, 2)), points)]))
    found = np.full(len(points), -1)
    found[pairs.second] = pairs.first
    return found


def merge_touching(shapes: Shapes) -> Shapes:
    """One shape for each connected body."""
    pairs, touches = meeting(shapes), np.zeros(len(shapes), bool)
    touches[pairs.first] = touches[pairs.second] = True
    return shapes[~touches] + from_region(shapes[touches].region())


def uncovered(shapes: Shapes, cover: Shapes) -> db.Region:
    """What `shapes` have and `cover` lacks. Those within one of its shapes are set aside first."""
    own = shapes[~np.isin(shapes.fingerprints(), cover.fingerprints())]
    if not len(own):
        return db.Region()
    pairs, is_left = meeting(cover, own), np.ones(len(own), bool)
    is_left[pairs.second[shapely.covers(pairs.a, pairs.b)[pairs.case]]] = False
    return own[is_left].region() - cover[np.unique(pairs.first[is_left[pairs.second]])].region()
