from itertools import pairwise

import numpy as np
import pytest
import shapely

from hwflow.chip.layer.channel import nearest_places, staircase


def test_places_rise_and_stay_as_near_as_they_can():
    assert nearest_places(np.array([2.0, 7.0, 9.0])).tolist() == [2, 7, 9]
    assert nearest_places(np.array([5.0, 5.0, 5.0])).tolist() == [4, 5, 6]


@pytest.mark.parametrize("seed", range(20))
def test_wires_reach_their_targets_a_pitch_apart_on_the_last_level(seed):
    rng, pitch = np.random.default_rng(seed), 8
    count = rng.integers(1, 30)
    sources, targets = (np.cumsum(pitch + 9 * rng.poisson(1, count) ** 3) for _ in range(2))
    steps = staircase(sources, targets, pitch)
    assert np.array_equal(steps[[0, -1]], [sources, targets])
    assert len(steps) == 1 or not np.array_equal(steps[-2], targets)
    levels = np.repeat(np.arange(len(steps) + 1), 2)[1:-1] * pitch
    wires = [shapely.linestrings(np.repeat(xs, 2), levels) for xs in steps.T]
    assert all(a.distance(b) > pitch - 1e-9 for a, b in pairwise(wires))
