"""Choose the order of the lines at each MZI column, so that they seldom cross."""

import numpy as np

_WORK = 6_000_000


def choose_wires(partner: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The wire of each line at each step, with partners side by side. Arrays are (step, line)."""
    steps, lines = partner.shape
    best = _nearest_order(guess[None], partner)[0]
    if not _cost(best[None])[0]:
        return best
    rounds = int(np.clip(_WORK // (4 * partner.size), 20, 300))
    rng = np.random.default_rng(0)
    wires = _nearest_order(np.stack([guess, *rng.random((3, 1, lines)).repeat(steps, 1)]), partner)
    difference = np.diff(np.eye(steps), axis=0)
    debt = np.zeros(wires.shape)
    for stiffness in np.geomspace(30, 0.3, rounds):
        smooth = np.linalg.inv(np.eye(steps) + stiffness * difference.T @ difference)
        relaxed = smooth @ (wires - debt)
        wires = _nearest_order(relaxed + debt, partner)
        debt = 0.9 * debt + relaxed - wires
        best = min(best, wires[_cost(wires).argmin()], key=lambda order: _cost(order[None])[0])
    return best


def _nearest_order(height: np.ndarray, partner: np.ndarray) -> np.ndarray:
    middle = height + np.take_along_axis(height, partner[None], -1)
    order = np.lexsort(
        (height, np.minimum(partner, np.arange(partner.shape[1])) + 0 * height, middle)
    )
    return order.argsort(-1)


def _cost(wires: np.ndarray) -> np.ndarray:
    moves = np.abs(np.diff(wires, axis=1))
    return moves.max(2).sum(1) + moves.mean(2).sum(1)
