"""How a step declares what it needs. Each declaration both fetches a value and is a dependency.

A step's context is a class of these:

    class ExportMasksContext(DesignContext):
        masks = Setting[MaskExport]("masks")

The step reads `context.masks`, and runs again when anything under `masks` changes.
"""

from typing import TYPE_CHECKING, Any, Generic, TypeVar

from hwflow.flow.metrics import Result
from hwflow.flow.outcome import Outcome

if TYPE_CHECKING:
    from hwflow.flow.context import Context

Value = TypeVar("Value")
Kind = TypeVar("Kind", bound=Result)


class Setting(Generic[Value]):
    """A dotted key or a section of the flow. Its templates' values lie under `pdk` and `process`.

    The value is None where a section on the way to it is null.
    """

    def __init__(self, key: str) -> None:
        self.key = key

    def __get__(self, context: "Context", owner: type) -> Value:
        return context._inputs.setting(self.key)

    def covers(self, key: str) -> bool:
        """Whether a dotted key is this one, or lies under it. The empty key is the whole flow."""
        return not self.key or f"{key}.".startswith(f"{self.key}.")


class Inherited(Setting[Value]):
    """An earlier step's setting. `--set` cannot change it for this step's sake."""


class Shown(Inherited[Value]):
    """A setting that the step only displays."""


class Read(Generic[Kind]):
    """Another step's files and result."""

    def __init__(self, kind: type[Kind]) -> None:
        self.kind = kind

    def __get__(self, context: "Context", owner: type) -> Outcome[Kind]:
        return context._inputs.run.outcome(self.kind)


class Earlier(Read[Kind]):
    """A step ahead of this one. This step's result goes out of date when that one's changes."""


class Later(Read[Kind]):
    """A step after this one, looked at if it has run. Running it leaves this result current."""


class OutOfDate:
    """Which of the results that the step reads are out of date, and why, by step."""

    def __get__(self, context: "Context", owner: type) -> dict[str, str]:
        from hwflow.flow.staleness import out_of_date

        return out_of_date(context._inputs, reader=context.step)


def declared(context: type, kind: type[Value]) -> list[Value]:
    """The needs of one kind that a class of context has, its bases' included."""
    members: dict[str, Any] = {}
    for base in reversed(context.__mro__):
        members |= vars(base)
    return [member for member in members.values() if isinstance(member, kind)]
