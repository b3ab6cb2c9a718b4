"""Editable, commented copies of the bundled flows and templates."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from hwflow.config.files import bundled, read_yaml
from hwflow.config.flow import load_flow
from hwflow.config.package import load_package
from hwflow.config.pdk import Pdk, load_pdk
from hwflow.config.process import load_process
from hwflow.config.reference import describe
from hwflow.config.schema import Section, did_you_mean, section_type
from hwflow.errors import InputError

_WIDTH = 100
_UNUSED = {"mesh": ["optics"], "diffractive": ["mesh"], "cascade": []}


def catalogue() -> dict[str, Any]:
    """What each bundled flow and template is for."""
    shelves = {
        "flows": bundled("flows"),
        "templates": bundled("pdk_templates"),
        "packages": bundled("package_templates"),
    }
    return {
        shelf: {name: read_yaml(path).get("description", "") for name, path in files.items()}
        for shelf, files in shelves.items()
    }


def write_copy(name: str, path: Path | None) -> dict[str, Any]:
    """Write every setting of `name`, each under its note, to a file that does not exist yet."""
    flows, templates = bundled("flows"), bundled("pdk_templates")
    packages = bundled("package_templates")
    path = path or Path(f"my-{name}.yaml")
    settings: Section
    if name in flows:
        flow = load_flow(name)
        settings, omitted = flow, {"name", *_UNUSED[flow.model.kind]}
    elif name in templates:
        is_chip = {key for key, field in Pdk.model_fields.items() if field.is_required()}
        load = load_pdk if is_chip <= set(read_yaml(templates[name])) else load_process
        settings, omitted = load(name), set()
    elif name in packages:
        settings, omitted = load_package(name), set()
    else:
        known = [*flows, *templates, *packages]
        raise InputError(f"Nothing bundled is named '{name}'. {did_you_mean(name, known)}")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join(_lines(settings, omitted, "")).lstrip() + "\n")
    except FileExistsError:
        raise InputError(f"{path} exists already. Name another file.") from None
    return {"file": str(path)}


def _lines(section: Section, omitted: set[str], indent: str) -> Iterator[str]:
    values = section.model_dump(mode="json")
    for name, field in type(section).model_fields.items():
        if name in omitted:
            continue
        yield from [""] * (not indent)
        comment, note = f"{indent}# ", describe(type(section), name)
        if values[name] is None and (unset := section_type(field.annotation)):
            note += f" In place of null, it takes the keys {', '.join(unset.model_fields)}."
        yield from textwrap.wrap(note, _WIDTH, initial_indent=comment, subsequent_indent=comment)
        if isinstance(inner := getattr(section, name), Section):
            yield f"{indent}{name}:"
            yield from _lines(inner, omitted, indent + "  ")
        else:
            yield textwrap.indent(_entry(name, values[name]), indent)


def _entry(name: str, value: Any) -> str:
    """Lists on one line, and mappings on a line a key."""
    style = None if isinstance(value, list) else False
    text = yaml.safe_dump(
        {name: value}, default_flow_style=style, allow_unicode=True, sort_keys=False
    )
    return text.rstrip()
