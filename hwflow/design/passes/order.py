"""Order the lines at each column of MZIs so that they move little from one to the next.

Arrays are (step, line), where a step is a column of MZIs; several orders at once add a first axis.
`partner` is the line that each shares an MZI with at that step, or the line itself.
"""

import numpy as np

_LAST_STIFFNESS = 0.3
_MEMORY = 0.98
_JITTER_WIRES = 0.5
_CROSSINGS_WEIGHT = 4


def cost(wires: np.ndarray) -> np.ndarray:
    """Between two steps, the longest move sets the length, and all moves set the crossings."""
    moves = np.abs(np.diff(wires, axis=-2))
    return (moves.max(-1) + _CROSSINGS_WEIGHT * moves.mean(-1)).sum(-1)


def nearest_order(heights: np.ndarray, partner: np.ndarray) -> np.ndarray:
    """The wire of each line when they are ranked by height, with partners side by side."""
    lines = np.arange(partner.shape[1])
    other = heights[..., np.arange(len(partner))[:, None], partner]
    # One key sorts by the pair's height, then by pair, then by height within the pair.
    pair = np.round(64 * (heights + other)) * len(lines) + np.minimum(partner, lines)
    wires = np.empty(heights.shape, int)
    np.put_along_axis(wires, (2 * pair + (heights > other)).argsort(kind="stable"), lines, -1)
    return wires


def improve(
    starts: np.ndarray,
    partner: np.ndarray,
    stiffness: float,
    rounds: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The cheapest order met while annealing each of `starts`.

    This is ADMM on the sum of squared moves. A round pulls each line straight, as an elastic
    string, then snaps all to a valid order. What the snap undid is remembered, so a line that is
    held back for long enough breaks through its neighbours. Stiff strings first find the coarse
    order, and slack ones then the detail.
    """
    difference = np.diff(np.eye(len(partner)), axis=0)
    energies, modes = np.linalg.eigh(difference.T @ difference)
    wires = nearest_order(starts, partner)
    strain, best, least = np.zeros(wires.shape), wires[0], cost(wires[0])
    for done, pull in enumerate(np.geomspace(stiffness, _LAST_STIFFNESS, rounds)):
        straightened = (modes / (1 + pull * energies)) @ (modes.T @ (wires - strain))
        jitter = rng.normal(0, _JITTER_WIRES * (1 - done / rounds), wires[:, :1].shape)
        wires = nearest_order(straightened + strain + jitter, partner)
        strain = _MEMORY * strain + straightened - wires
        if (costs := cost(wires)).min() < least:
            best, least = wires[costs.argmin()], costs.min()
    return best
