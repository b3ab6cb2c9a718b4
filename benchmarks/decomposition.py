"""Time the Clements decomposition beside its peer, if installed: pip install interferometer."""

import time
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.stats import unitary_group

from hwflow.design import decompose

SIZES = (8, 33, 128, 256, 500, 1024)
LARGEST_CHECKED = 256
"""Multiplying a larger mesh back out takes far longer than decomposing it."""
Tool = tuple[str, int, Callable[[np.ndarray], Any], Callable[[Any], np.ndarray]]


def tools() -> Iterator[Tool]:
    """Each one's name, the largest size worth waiting for, its decomposition and the inverse."""
    yield "hwflow", SIZES[-1], decompose, lambda mesh: mesh.matrix()
    if find_spec("interferometer"):
        square = import_module("interferometer").square_decomposition
        yield "interferometer", 128, square, lambda mesh: mesh.calculate_transformation()


def best_time_s(work: Callable[[np.ndarray], Any], unitary: np.ndarray) -> tuple[float, Any]:
    """The fastest of up to twenty calls, stopping after two seconds, and the result."""
    times_s: list[float] = []
    while len(times_s) < 20 and sum(times_s) < 2:
        started = time.perf_counter()
        result = work(unitary)
        times_s.append(time.perf_counter() - started)
    return min(times_s), result


def main() -> None:
    decompose(np.eye(4))  # Loads the compiled kernel.
    print(f"{'N':>5} {'tool':<15} {'time (ms)':>10} {'÷ hwflow':>9} {'error':>8}")
    for size in SIZES:
        unitary, times_s = unitary_group.rvs(size, random_state=size), {}
        for name, largest, work, rebuild in tools():
            if size > largest:
                continue
            times_s[name], mesh = best_time_s(work, unitary)
            error = np.abs(rebuild(mesh) - unitary).max() if size <= LARGEST_CHECKED else None
            if error is not None and error > 1e-10:
                raise SystemExit(f"{name} is {error:.1e} away from the unitary at N = {size}.")
            ratio, shown = times_s[name] / times_s["hwflow"], f"{error:.0e}" if error else "–"
            print(f"{size:>5} {name:<15} {1e3 * times_s[name]:>10.2f} {ratio:>9.1f} {shown:>8}")


if __name__ == "__main__":
    main()
