"""Compile a function with numba, and keep the machine code for the next process."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that is `numba.njit(cache=True, **options)` wherever a cache can be written.

    A cluster's nodes and a container often have a read-only install and no home folder. There each
    process compiles for itself.

    >>> @compiled(fastmath=True)
    ... def square(x):
    ...     return x * x
    """

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:
            return numba.njit(**options)(function)

    return decorate
