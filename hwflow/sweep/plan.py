"""What a sweep is asked to do: the keys that vary, and a run for each point and seed."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, PositiveInt
from pydantic_core import to_jsonable_python

from hwflow.config.files import parse_yaml, read_yaml
from hwflow.config.flow import FILE_KEYS, Flow, make_flow
from hwflow.config.schema import Section, validate
from hwflow.errors import InputError
from hwflow.flow.directory import write_atomically
from hwflow.flow.inputs import TEMPLATES

PLAN_FILE = "sweep.yaml"
_MOST_RUNS = 10_000
_LONGEST_NAME = 80

Point = dict[str, Any]
"""A value for each key that varies."""
Vary = Mapping[str | tuple[str, ...], Sequence[Any]] | Iterable[str]


class Axis(Section):
    """One `--vary`: keys that change together, and the values that they take."""

    keys: tuple[str, ...]
    values: tuple[tuple[Any, ...], ...]

    @property
    def points(self) -> list[Point]:
        return [dict(zip(self.keys, row, strict=True)) for row in self.values]


@dataclass(frozen=True)
class Trial:
    """One run of a sweep."""

    name: str
    """Of its run directory and its log."""
    point: Point
    flow: Flow


class Plan(Section):
    """The contents of sweep.yaml, from which a sweep goes on wherever its folder is."""

    flow: dict[str, Any]
    """Only the keys that were set, as some defaults follow from keys that may vary."""
    vary: tuple[Axis, ...] = ()
    seeds: PositiveInt = Field(1, le=_MOST_RUNS)
    in_turn: bool = False
    against: tuple[str, ...] = ()
    until: str | None = None

    @property
    def name(self) -> str:
        return str(self.flow.get("name", Flow().name))

    @property
    def varied_keys(self) -> list[str]:
        return list(dict.fromkeys(key for axis in self.vary for key in axis.keys))

    def grid(self) -> list[Point]:
        """Every combination of the axes' values."""
        combinations = itertools.product(*(axis.points for axis in self.vary))
        parts = list(itertools.islice(combinations, _MOST_RUNS + 1))
        if len(parts) * self.seeds > _MOST_RUNS:
            raise InputError(f"These values and seeds make more than {_MOST_RUNS:,} runs.")
        return [{key: value for part in each for key, value in part.items()} for each in parts]

    def trials(self, point: Point) -> list[Trial]:
        """A run of `point` for each seed, counting up from the flow's own."""
        told = ", ".join(f"{key}={as_text(value)}" for key, value in point.items())
        overrides = [_as_override(key, value) for key, value in point.items()]
        first = make_flow(deepcopy(self.flow), overrides, f"The flow with {told}")
        flows = [first.model_copy(update={"seed": first.seed + n}) for n in range(self.seeds)]
        return [Trial(_name(point, flow.seed), point, flow) for flow in flows]

    def write(self, folder: Path) -> None:
        text = yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
        write_atomically(folder / PLAN_FILE, text)


def read_plan(folder: Path) -> Plan:
    if not (path := folder / PLAN_FILE).is_file():
        raise InputError(f"{folder} is not a sweep: it has no {PLAN_FILE}.")
    return validate(Plan, read_yaml(path), str(path))


def keys_set_in(flow: Flow) -> dict[str, Any]:
    values = flow.model_dump(mode="json", exclude_unset=True)
    if flow.model.has_mesh and values.get("compile") == {}:
        del values["compile"]  # The default of meshes, which a diffractive model refuses.
    return values


def axes_of(vary: Vary, in_turn: bool) -> tuple[Axis, ...]:
    """The axes of a mapping from keys to values, or of the texts that `--vary` takes."""
    if isinstance(vary, Mapping):
        pairs = list(vary.items())
    else:
        pairs = [_parsed(text) for text in ([vary] if isinstance(vary, str) else vary)]
    axes = tuple(_axis(keys, values) for keys, values in pairs)
    keys = [key for axis in axes for key in axis.keys]
    if not in_turn and (twice := [key for key in keys if keys.count(key) > 1]):
        raise InputError(f"{twice[0]} is varied twice. Give all its values to one --vary.")
    return axes


def as_text(value: Any) -> str:
    """A value as it would be typed."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _as_override(key: str, value: Any) -> str:
    """`--set` reads a path as it stands, and any other value as YAML."""
    is_path = key in ("data.source", *TEMPLATES, *FILE_KEYS)
    return f"{key}={as_text(value) if is_path else json.dumps(value, ensure_ascii=False)}"


def _parsed(text: str) -> tuple[str | tuple[str, ...], list[Any]]:
    keys, equals, values = text.partition("=")
    if not equals:
        raise InputError(f"--vary takes KEY=A,B, as in train.l1=0,1e-4, not '{text}'.")
    return tuple(keys.split(",")), parse_yaml(f"[{values}]", f"--vary {text}")


def _axis(key_or_keys: str | tuple[str, ...], values: Sequence[Any]) -> Axis:
    given = [key_or_keys] if isinstance(key_or_keys, str) else key_or_keys
    keys = tuple(key.strip() for key in given)
    origin = f"--vary {','.join(keys)}"
    if not all(keys) or len(set(keys)) < len(keys):
        raise InputError(f"{origin}: name each key once, as in train.l1=0,1e-4.")
    if "seed" in keys or "name" in keys:
        raise InputError(
            f"{origin}: a sweep sets the seed and names its runs. "
            "Give --seeds N, and --set seed=FIRST to start at another."
        )
    # NumPy's numbers and arrays are values too.
    rows = to_jsonable_python(values, fallback=lambda value: value.tolist())
    if not (rows and isinstance(rows, list)):
        raise InputError(f"{origin} needs a list of values.")
    if len(keys) == 1:
        rows = [[value] for value in rows]
    for row in rows:
        if not isinstance(row, list) or len(row) != len(keys):
            raise InputError(
                f"{origin} takes lists of {len(keys)} values, one for each key, as in "
                f"a,b=[1,2],[3,4]. It was given {as_text(row)}."
            )
        if rows.count(row) > 1:
            raise InputError(f"{origin} is given {', '.join(map(as_text, row))} twice.")
    return Axis(keys=keys, values=tuple(map(tuple, rows)))


def _name(point: Point, seed: int) -> str:
    """The values, as far as any file system can hold them, and a hash that tells points apart."""
    words = [f"{key.rpartition('.')[2]}={as_text(value)}" for key, value in point.items()]
    readable = re.sub(r"[^A-Za-z0-9_.=+,-]+", "_", ",".join(words).replace(", ", "_"))
    mark = hashlib.sha256(json.dumps(point, sort_keys=True).encode()).hexdigest()[:6]
    return "-".join(filter(None, [readable[:_LONGEST_NAME], mark, f"seed{seed}"]))
