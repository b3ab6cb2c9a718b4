"""The polygons of a layer as a few outlines placed many times.

A chip repeats a few hundred outlines up to millions of times. Every measurement here is made
once for each distinct outline or arrangement, whatever cells the file happens to use.
Coordinates are integer nanometres.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import klayout.db as db
import numpy as np
import shapely

from hwflow.verify.geometry.edges import diagonals, edges_round, rectangles, rings_of
from hwflow.verify.geometry.grouping import fingerprint, members_of

SMALL_BOX_NM = 300_000
MIN_BOX_FILL = 0.2


@dataclass(frozen=True, eq=False)
class Outline:
    """A polygon whose bounding box starts at the origin."""

    polygon: db.Polygon

    @cached_property
    def size(self) -> tuple[int, int]:
        box = self.polygon.bbox()
        return box.width(), box.height()

    @cached_property
    def edges(self) -> np.ndarray:
        return edges_round(self._rings)

    @cached_property
    def geometry(self) -> shapely.Geometry:
        geometry = _from_rings(self._rings)
        shapely.prepare(geometry)
        return geometry

    @cached_property
    def cover(self) -> np.ndarray:
        """Boxes that hold it. One box round a long winding trace would hold half the chip."""
        if min(self.size) <= SMALL_BOX_NM:
            return np.array([(0, 0, *self.size)], float)
        return np.array(list(_cover(self.geometry)))

    @cached_property
    def is_tiled(self) -> bool:
        """Whether its own rectangles serve in place of `cover`, as they are quicker to find."""
        return min(self.size) > SMALL_BOX_NM and self.polygon.is_rectilinear()

    @cached_property
    def _rings(self) -> list[np.ndarray]:
        return rings_of(self.polygon)


@dataclass(frozen=True, eq=False)
class Shapes:
    """Shape k is `outlines[outline[k]]` moved to `at[k]`."""

    outlines: Sequence[Outline]
    outline: np.ndarray
    at: np.ndarray

    def __len__(self) -> int:
        return len(self.outline)

    def __getitem__(self, chosen: np.ndarray) -> "Shapes":
        return replace(self, outline=self.outline[chosen], at=self.at[chosen])

    def __add__(self, other: "Shapes") -> "Shapes":
        outline = np.concatenate([self.outline, other.outline + len(self.outlines)])
        return Shapes([*self.outlines, *other.outlines], outline, np.vstack([self.at, other.at]))

    @cached_property
    def unplaced(self) -> np.ndarray:
        """The geometry of each outline."""
        return np.array([outline.geometry for outline in self.outlines], object)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Left, bottom, right and top of each shape."""
        sizes = np.array([outline.size for outline in self.outlines], float).reshape(-1, 2)
        return np.hstack([self.at, self.at + sizes[self.outline]])

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(diagonals(self._boxes[0]))

    @cached_property
    def _boxes(self) -> tuple[np.ndarray, np.ndarray]:
        """The boxes that cover the shapes, and the shape of each."""
        tiles = iter(rectangles([each.edges for each in self.outlines if each.is_tiled]))
        covers = [next(tiles) if each.is_tiled else each.cover for each in self.outlines]
        owner, row = members_of(self.outline, np.array([len(cover) for cover in covers], int))
        return np.vstack([np.empty((0, 4)), *covers])[row] + np.tile(self.at[owner], 2), owner

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Every edge where it lies, and the shape of each."""
        used, outline = np.unique(self.outline, return_inverse=True)
        own = [self.outlines[number].edges for number in used]
        owner, row = members_of(outline, np.array([len(edges) for edges in own], int))
        return np.vstack([np.empty((0, 2, 2), int), *own])[row] + self.at[owner, None], owner

    def candidates(self, other: "Shapes", reach_nm: int) -> tuple[np.ndarray, np.ndarray]:
        """Own shapes and `other`'s whose boxes lie within `reach_nm`. A pair may come twice."""
        (boxes, owner), (other_boxes, other_owner) = self._boxes, other._boxes
        # A tree is built once, and each search of it costs as much as its probes are many.
        if len(boxes) > len(other_boxes):
            return other.candidates(self, reach_nm)[::-1]
        probe, hit = other._tree.query(diagonals(boxes + reach_nm * np.array([-1, -1, 1, 1])))
        return owner[probe], other_owner[hit]

    def unplaced_of(self, chosen: np.ndarray) -> np.ndarray:
        """The geometry of the outline of each chosen shape, with none made for the others."""
        return np.array([self.outlines[k].geometry for k in self.outline[chosen].tolist()], object)

    def geometries(self) -> np.ndarray:
        """Every shape where it lies."""
        return moved(self.unplaced_of(np.arange(len(self))), self.at)

    def polygons(self) -> list[db.Polygon]:
        """Every shape where it lies, for KLayout."""
        places = zip(self.outline.tolist(), self.at.tolist(), strict=True)
        return [self.outlines[k].polygon.moved(x, y) for k, (x, y) in places]

    def region(self) -> db.Region:
        return db.Region(self.polygons())

    def fingerprints(self) -> np.ndarray:
        """A number for each shape, equal for the same polygon in the same place."""
        hashes = np.array([outline.polygon.hash() for outline in self.outlines], np.uint64)
        return fingerprint(hashes[self.outline], *self.at.T)

    def digest(self) -> int:
        """Equal for the same polygons in the same places, in any order."""
        return int(self.fingerprints().sum())

    def centres(self) -> np.ndarray:
        """The middle of each shape's bounding box."""
        return (self.bounds[:, :2] + self.bounds[:, 2:]) / 2


def place(polygons: Iterable[tuple[db.Polygon, np.ndarray]]) -> Shapes:
    """Shapes from polygons, each with the offsets of its copies."""
    numbers: dict[db.Polygon, int] = {}
    outline, corners, copies = [], [], []
    for polygon, offsets in polygons:
        corner = polygon.bbox().p1
        outline.append(numbers.setdefault(polygon.moved(-corner.x, -corner.y), len(numbers)))
        corners.append((corner.x, corner.y))
        copies.append(offsets)
    counts = np.array([len(offsets) for offsets in copies], int)
    at = np.concatenate([np.empty((0, 2), int), *copies])
    at += np.repeat(np.array(corners, int).reshape(-1, 2), counts, axis=0)
    outlines = [Outline(polygon) for polygon in numbers]
    return Shapes(outlines, np.repeat(np.array(outline, int), counts), at)


def from_region(region: db.Region) -> Shapes:
    once = np.zeros((1, 2), int)
    return place((polygon, once) for polygon in region.each_merged())


def to_shapely(polygon: db.Polygon) -> shapely.Geometry:
    return _from_rings(rings_of(polygon))


def _from_rings(rings: list[np.ndarray]) -> shapely.Geometry:
    hull, *holes = (shapely.linearrings(ring) for ring in rings)
    polygon = shapely.polygons(hull, holes or None)
    if shapely.is_valid(polygon):
        return polygon
    # GDS has no holes: it draws a ring with a slit, which is not a valid polygon to GEOS.
    return shapely.make_valid(polygon, method="structure", keep_collapsed=False)


def moved(geometries: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    shift = np.repeat(offsets, shapely.get_num_coordinates(geometries), axis=0)
    return shapely.transform(geometries, lambda points: points + shift)


def _cover(geometry: shapely.Geometry) -> Iterator[tuple[float, float, float, float]]:
    left, bottom, right, top = geometry.bounds
    width, height = right - left, top - bottom
    if min(width, height) <= SMALL_BOX_NM or geometry.area >= MIN_BOX_FILL * width * height:
        yield left, bottom, right, top
        return
    x, y = (left + right) / 2, (bottom + top) / 2
    for quarter in (
        (left, bottom, x, y),
        (x, bottom, right, y),
        (left, y, x, top),
        (x, y, right, top),
    ):
        for part in shapely.get_parts(shapely.clip_by_rect(geometry, *quarter)):
            yield from _cover(part)
