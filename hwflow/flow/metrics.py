"""A step's result is a typed value. Its metrics are the same figures as plain JSON values."""

from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cache
from typing import Any, ClassVar, Self, get_args

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from hwflow.errors import DesignCheckError

Metrics = dict[str, Any]
"""What users are given, by `--json`, metrics.json and the Python API. No step reads one."""


def _key(name: str) -> str:
    """A field that is named after one of Python's keywords, as `yield_` is, ends in `_`."""
    return name.removesuffix("_")


@cache
def _adapter(figures: type) -> TypeAdapter[Any]:
    return TypeAdapter(figures)


@dataclass(frozen=True, kw_only=True)
class Figures:
    """Named values. One that defaults to None is left out of the metrics while it is None."""

    __pydantic_config__ = ConfigDict(alias_generator=_key)

    def metrics(self) -> Metrics:
        metrics: Metrics = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Group):
                metrics |= value.metrics()
            elif value is not None or field.default is not None:
                metrics[_key(field.name)] = _plain(value)
        return metrics

    @classmethod
    def from_metrics(cls, metrics: Metrics) -> Self:
        """The reverse of `metrics`. A figure that older records lack needs a default."""
        adapter = _adapter(cls)  # type: ignore[arg-type]
        return adapter.validate_python(cls._with_groups(metrics))

    @classmethod
    def _with_groups(cls, metrics: Metrics) -> Metrics:
        values = dict(metrics)
        for field in fields(cls):
            if group := _group_in(field.type):
                needed = {_key(own.name) for own in fields(group) if own.default is MISSING}
                values[field.name] = metrics if needed <= metrics.keys() else None
        return values


@dataclass(frozen=True, kw_only=True)
class Group(Figures):
    """Figures that a result has all together or not at all. In metrics they stand among its own."""


@dataclass(frozen=True, kw_only=True)
class Result(Figures):
    """What a step returns."""

    step: ClassVar[str]

    def metrics(self) -> Metrics:
        """Where the score is no accuracy, each `_accuracy` is given as `_score`."""
        metrics = super().metrics()
        return metrics if _has_accuracies(metrics) else _renamed(metrics, "accuracy", "score")

    @classmethod
    def from_metrics(cls, metrics: Metrics) -> Self:
        as_fields = metrics if _has_accuracies(metrics) else _renamed(metrics, "score", "accuracy")
        return super().from_metrics(as_fields)


class FailedCheck(DesignCheckError):
    """A step finished its work, and found that it fails a check."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message, result.metrics())
        self.result = result


def _has_accuracies(metrics: Metrics) -> bool:
    return (metrics.get("scored_by") or "accuracy").endswith("accuracy")


def _renamed(value: Any, old: str, new: str) -> Any:
    """With one word changed in every key, at any depth."""
    if isinstance(value, list):
        return [_renamed(item, old, new) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        "_".join(new if word == old else word for word in key.split("_")): _renamed(item, old, new)
        for key, item in value.items()
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Figures):
        return value.metrics()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _group_in(annotation: Any) -> type[Group] | None:
    """The group that a field holds, looking through `| None`."""
    for kind in (annotation, *get_args(annotation)):
        if is_dataclass(kind) and isinstance(kind, type) and issubclass(kind, Group):
            return kind
    return None
