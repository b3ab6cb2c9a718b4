"""What every settings file shares: strict sections, and errors that name the key to change."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator
from pydantic_core import to_jsonable_python

from hwflow.errors import InputError

_PLAINER = {
    "tuple_type": "must be a list in square brackets, even of one item",
    "model_type": "must be a section of 'key: value' lines, or {} for its defaults",
}
"""Pydantic's own messages for these name Python's types."""


class Section(BaseModel):
    """A frozen group of settings. The docstring under a field is its reference entry."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _only_a_switch_is_true_or_false(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and bool not in (annotation, *get_args(annotation)):
            raise ValueError("this is no switch; YAML reads yes, no, on and off as true or false")
        return value


class Template(Section):
    """A description of a fabrication process."""

    name: str
    """The name that reports show."""
    description: str = ""
    """One line on what the process is."""
    sources: dict[str, str] = {}
    """Where each value comes from, by dotted key or section. A value with no entry is assumed."""

    def assumed_values(self) -> dict[str, Any]:
        """The values for which `sources` names no origin, by dotted key."""
        values = self.model_dump(mode="json", exclude=set(Template.model_fields), exclude_none=True)
        return {
            key: value
            for key, value in flatten(values)
            if not any(f"{key}.".startswith(f"{sourced}.") for sourced in self.sources)
        }


S = TypeVar("S", bound=Section)


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the leaves of nested mappings under their dotted keys."""
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def did_you_mean(word: str, choices: list[str]) -> str:
    """A sentence that suggests the nearest choice, or lists them all."""
    nearest = get_close_matches(word, choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."


def validate(schema: type[S], values: Any, origin: str) -> S:
    """Check `values` against `schema`, and report every problem at once."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        if issubclass(schema, Template) and isinstance(values, Mapping):
            own = set(values) - set(Template.model_fields)
            if own and not own & set(schema.model_fields):
                raise InputError(
                    f"{origin} is another kind of file. pdk takes the template of a chip's "
                    "process, package that of its package, and process that of a mask's: "
                    "hwflow init lists them all."
                ) from None
        problems = "\n".join(f"  {_explain(schema, problem)}" for problem in error.errors())
        raise InputError(f"{origin} is not valid:\n{problems}") from None


def section_type(annotation: Any) -> type[Section] | None:
    """The section that a field holds, looking through `| None` and containers."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_type, get_args(annotation))), None)


def is_default(schema: type[Section] | None, key: str, value: Any) -> bool:
    """Whether `value`, as JSON holds it, is what a dotted key has when no file sets it."""
    name, _, rest = key.partition(".")
    if schema is None or (field := schema.model_fields.get(name)) is None:
        return False
    if rest:
        return is_default(section_type(field.annotation), rest, value)
    return not field.is_required() and to_jsonable_python(field.default) == value


def _explain(schema: type[Section], problem: Mapping[str, Any]) -> str:
    path = [str(part) for part in problem["loc"]]
    key, given = ".".join(path) or "(top level)", problem["input"]
    if problem["type"] == "extra_forbidden":
        for part in path[:-1]:
            if part in schema.model_fields:
                schema = section_type(schema.model_fields[part].annotation) or schema
        return f"{key}: unknown key. {did_you_mean(path[-1], list(schema.model_fields))}"
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{key}: {given!r} is not allowed. {did_you_mean(str(given), choices)}"
    message = _PLAINER.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{key}: {message}" + ("" if isinstance(given, dict | list) else f" (got {given!r})")
