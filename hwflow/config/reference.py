"""The reference page of every setting, made from the schemas.

Write it with `python -m hwflow.config.reference > docs/settings.md`.
"""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

from pydantic_core import to_jsonable_python

from hwflow.config.flow import Flow
from hwflow.config.package import Package
from hwflow.config.pdk import Pdk
from hwflow.config.process import Process
from hwflow.config.schema import Section, section_type

_INTRODUCTION = """# Settings

<!-- Made by `python -m hwflow.config.reference > docs/settings.md`. -->

`hwflow init NAME` writes a copy of a bundled flow or template with these notes as comments. Change
any key of a flow with `--set a.b=value`. A relative path is relative to the file that holds it.
"""


def describe(schema: type[Section], name: str) -> str:
    """A field's note on one line, with its choices where it has any."""
    field = schema.model_fields[name]
    owners = (owner for owner in schema.__mro__ if issubclass(owner, Section))
    notes = (_docstrings(owner.__module__).get((owner.__name__, name)) for owner in owners)
    choices = ", ".join(f"`{choice}`" for choice in _choices(field.annotation))
    note = " ".join(next(filter(None, notes), "").split())
    how_many = "A list from" if get_origin(field.annotation) is tuple else "One of"
    return f"{note} {how_many} {choices}." if choices else note


def page() -> str:
    schemas: dict[str, type[Section]] = {
        "Flow": Flow,
        "Chip PDK": Pdk,
        "Package": Package,
        "Mask process": Process,
    }
    parts = [_INTRODUCTION]
    for title, schema in schemas.items():
        rows = "\n".join(_rows(schema, "", {}))
        parts.append(f"## {title}\n\n| Key | Default | Meaning |\n|---|---|---|\n{rows}\n")
    return "\n".join(parts)


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and field. pydantic could read them, but only as every command starts."""
    found = {}
    for owner in ast.parse(inspect.getsource(sys.modules[module])).body:
        for pair in pairwise(owner.body if isinstance(owner, ast.ClassDef) else ()):
            match owner, *pair:
                case ast.ClassDef(name), ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(note)):
                    found[name, key] = str(note)
    return found


def _choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def _rows(schema: type[Section], prefix: str, seen: dict[type[Section], str]) -> Iterator[str]:
    for name, field in schema.model_fields.items():
        key, section = prefix + name, section_type(field.annotation)
        default = "required" if field.is_required() else _literal(field.default)
        note = describe(schema, name).replace("|", r"\|")
        if section is None:
            yield f"| `{key}` | {default} | {note} |"
            continue
        default = "" if isinstance(field.default, Section) else default
        is_new = seen.setdefault(section, key) == key
        yield f"| **`{key}`** | {default} | {note}{'' if is_new else f' As `{seen[section]}`.'} |"
        if is_new:
            yield from _rows(section, f"{key}.", seen)


def _literal(value: Any) -> str:
    return f"`{json.dumps(to_jsonable_python(value))}`"


if __name__ == "__main__":
    print(page(), end="")
