"""The hardware in NumPy. Training produces a design, and every later step reads one."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hwflow.design.decomposition import decompose

__all__ = ["decompose"]


def __getattr__(name: str) -> Any:
    """`decompose` brings in numba, which the commands that only read a design never need."""
    if name != "decompose":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from hwflow.design.decomposition import decompose

    return decompose
