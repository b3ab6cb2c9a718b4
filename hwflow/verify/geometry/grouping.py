"""Sort many numbered things into those that are alike, or that are joined."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def fingerprint(*columns: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row of integers (SplitMix64's mixer). Sums of them identify sets."""
    state = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        state = state + column.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
        state ^= state >> 31
    return state


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An example of each distinct key, and which example stands for each key."""
    _, example, case = np.unique(keys, return_index=True, return_inverse=True)
    return example, case


def components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the connected groups of `count` things, given the pairs that are joined."""
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes, each member's group and its place in that."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - np.repeat(np.cumsum(counts) - counts, counts)


def members_of(chosen: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Look groups up in a table that lists their members in turn, `counts` of each.

    Returns, for each member of a `chosen` group, its place in `chosen` and its row of the table.
    """
    place, within = spread(counts[chosen])
    return place, (np.cumsum(counts) - counts)[chosen[place]] + within


class Groups:
    """The positions that hold each label, without a scan of all labels for each."""

    def __init__(self, labels: np.ndarray) -> None:
        self._order = np.argsort(labels, kind="stable")
        self._sorted = labels[self._order].astype(int)

    def __getitem__(self, label: int) -> np.ndarray:
        start, stop = np.searchsorted(self._sorted, [int(label), int(label) + 1])
        return self._order[start:stop]

    def of(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every position that holds one of the labels: that label's place, and the position."""
        starts = self._starts[labels]
        counts = self._starts[labels + 1] - starts
        place, within = spread(counts)
        return place, self._order[np.repeat(starts, counts) + within]

    @cached_property
    def _starts(self) -> np.ndarray:
        """Where each label from zero to the highest begins, and where the highest ends."""
        return np.searchsorted(self._sorted, np.arange(self._sorted.max(initial=0) + 2))
