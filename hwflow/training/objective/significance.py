"""Judge the read-back's answers: against the design's on the same samples, and against guessing."""

import numpy as np

TELLING_DROPS = ((0.01, 0.01), (0.05, 0.05))
"""Pairs of a drop in accuracy, and the chance below which sampling does not explain it.

A large test set shows drops too small to matter, so a drop of up to a point always passes. A small
one can prove little, so a large drop fails on weaker evidence.
"""
DRAWS = 20_000
LUCKY_SIGMAS = 1.645
"""Guessing comes out this many standard deviations above its mean once in twenty times."""
UNDOUBTED_SKILL = 0.5
"""Halfway from guessing to no errors. It passes however few the test samples are."""
USEFUL_SKILL = 0.2
"""What a classifier needs if it is right less often than one that names the commonest class."""


def shortfall(labels: np.ndarray, designed: np.ndarray, read_back: np.ndarray) -> str | None:
    """Why the classes that the files give are too far below the design's, if they are.

    Only samples that one gets right and the other wrong are evidence. Were the two equally good,
    each of those would fall either way like a coin (McNemar's exact test). The test is made again
    with each class weighted alike, so that losing a rare class fails too.
    """
    _, label, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    was_right, is_right = designed == labels, read_back == labels
    lost = np.bincount(label[was_right & ~is_right], minlength=len(sizes))
    gained = np.bincount(label[is_right & ~was_right], minlength=len(sizes))
    coins = np.random.default_rng(0).binomial(lost + gained, 0.5, (DRAWS, len(sizes)))
    net_lost_by_chance = 2 * coins - (lost + gained)
    weights = {
        "accuracy": np.full(len(sizes), 1 / len(labels)),
        "balanced accuracy": 1 / (len(sizes) * sizes),
    }
    for measure, weight in weights.items():
        drop = (lost - gained) @ weight
        chance = np.mean(net_lost_by_chance @ weight >= drop - 1e-12)
        if any(drop > least and chance < rarest for least, rarest in TELLING_DROPS):
            return (
                f"The files' {measure} is {100 * drop:.1f} points below the design's, which "
                f"sampling does not explain: of {len(labels):,} test samples they lose "
                f"{lost.sum():,} that the design gets right, and gain {gained.sum():,}."
            )
    return None


def guesswork(labels: np.ndarray, read_back: np.ndarray) -> str | None:
    """Why the classes that the files give are no better than a guess, if they are not.

    Any guess that ignores the sample has a balanced accuracy of 1/classes, however uneven the
    classes are. Skill is the share of the way from there to no errors.
    """
    classes, sizes = np.unique(labels, return_counts=True)
    if len(classes) < 2:
        return None
    recalls = np.array([np.mean(read_back[labels == each] == each) for each in classes])
    named = np.array([np.mean(read_back == each) for each in classes])
    skill = (recalls.sum() - 1) / (len(classes) - 1)
    guessing_sigma = np.sqrt(np.sum(named * (1 - named) / sizes)) / (len(classes) - 1)
    needed = min(LUCKY_SIGMAS * guessing_sigma, UNDOUBTED_SKILL)
    accuracy, commonest = np.mean(read_back == labels), sizes.max() / len(labels)
    if accuracy <= commonest:
        needed = max(needed, USEFUL_SKILL)
    if skill > needed:
        return None
    return (
        f"The files do no better than guessing: on {len(labels):,} test samples they score "
        f"{accuracy:.1%} ({recalls.mean():.1%} balanced), and always naming the commonest class "
        f"scores {commonest:.1%} ({1 / len(classes):.1%} balanced)."
    )
