"""The failures that hwflow explains to its user, each with the exit code it ends in."""

from collections.abc import Sequence
from typing import Any

_MOST_NAMED = 10


class HwflowError(Exception):
    """A step could not finish."""

    exit_code = 1


class InputError(HwflowError, ValueError):
    """A setting or a file that the user gave cannot be used."""

    exit_code = 2


class DesignCheckError(HwflowError):
    """The design cannot be made, or the written files fail a check."""

    exit_code = 3

    def __init__(self, message: str, metrics: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.metrics = metrics or {}
        """What the step measured before it failed."""


def first_few(names: Sequence[str]) -> str:
    """As many of `names` as a message has room for."""
    return ", ".join([*names[:_MOST_NAMED], *["…"] * (len(names) > _MOST_NAMED)])
