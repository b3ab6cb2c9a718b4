"""Which read-backs count as below the design, and which as guessing."""

import numpy as np
import pytest
from scipy.stats import binomtest

from hwflow.training.objective.significance import guesswork, shortfall


def answers(samples, lost, gained):
    """Two even classes, with the design's answers and the files'."""
    labels = np.arange(samples) % 2
    designed, read_back = labels.copy(), labels.copy()
    read_back[:lost] ^= 1
    designed[lost : lost + gained] ^= 1
    return labels, designed, read_back


@pytest.mark.parametrize(
    ("samples", "lost", "gained", "fails"),
    [
        (30, 0, 0, False),
        (30, 3, 0, False),
        (30, 5, 0, True),
        (30, 6, 3, False),
        (360, 12, 6, False),
        (360, 20, 4, True),
        (10_000, 80, 0, False),
        (10_000, 250, 100, True),
        (10_000, 2050, 1940, False),
        (10_000, 100, 900, False),
    ],
)
def test_a_drop_fails_if_it_matters_and_is_no_accident(samples, lost, gained, fails):
    assert bool(shortfall(*answers(samples, lost, gained))) == fails


@pytest.mark.parametrize("lost", range(34, 60, 5))
def test_the_line_is_that_of_mcnemars_exact_test(lost):
    chance = binomtest(lost, lost + 22, alternative="greater").pvalue
    assert bool(shortfall(*answers(1000, lost, 22))) == (chance < 0.01)


def test_losing_a_rare_class_fails_though_accuracy_barely_moves():
    labels = (np.arange(10_000) < 40).astype(int)
    assert "balanced accuracy is 50.0 points" in shortfall(labels, labels, 0 * labels)


@pytest.mark.parametrize("sizes", [(15, 15), (9800, 200), (36,) * 10])
def test_a_constant_answer_is_a_guess(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    assert all(guesswork(labels, np.full_like(labels, each)) for each in range(len(sizes)))
    assert guesswork(labels, labels) is None


def test_random_answers_seldom_pass():
    labels, rng = np.arange(360) % 10, np.random.default_rng(0)
    assert sum(guesswork(labels, rng.integers(0, 10, 360)) is None for _ in range(200)) < 16


@pytest.mark.parametrize(("recall", "is_guess"), [(0.9, False), (0.55, True)])
def test_a_score_under_the_commonest_share_passes_only_with_real_skill(recall, is_guess):
    labels = np.repeat([0, 1], [9500, 500])
    is_right = np.arange(len(labels)) % 100 < 100 * recall
    assert bool(guesswork(labels, np.where(is_right, labels, 1 - labels))) == is_guess


def test_a_few_samples_all_right_are_no_guess():
    assert guesswork(np.array([0, 1]), np.array([0, 1])) is None
    assert guesswork(np.zeros(3, int), np.zeros(3, int)) is None
