"""One HTML page that needs no other file. Jinja escapes all the text that goes into it."""

import base64
import mimetypes
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_UNITS = {
    **{"mw": "mW", "ma": "mA", "v": "V", "db": "dB", "s": "s", "rad": "rad"},
    **{"nm": "nm", "um": "µm", "mm": "mm", "mm2": "mm²"},
}
_ACRONYMS = {"drc": "DRC", "mzis": "MZIs", "mzi": "MZI", "pdk": "PDK", "gds": "GDS", "dac": "DAC"}
_SHARES = {"accuracy", "sparsity", "share", "yield", "saving", "efficiency"}
_MOST_ITEMS = 200


@dataclass(frozen=True)
class Picture:
    path: Path
    caption: str
    width_px: int | None = None
    """With none, it fills the page and can be zoomed."""

    @property
    def address(self) -> str:
        content = base64.b64encode(self.path.read_bytes()).decode()
        return f"data:{mimetypes.guess_type(self.path)[0]};base64,{content}"


@dataclass(frozen=True)
class Grid:
    """A table whose first column names its rows."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Chapter:
    title: str
    pictures: Sequence[Picture] = ()
    grids: Sequence[Grid] = ()
    notes: Sequence[str] = ()
    failure: str = ""


@dataclass(frozen=True)
class Page:
    title: str
    description: str
    headlines: Mapping[str, str] = field(default_factory=dict)
    chapters: Sequence[Chapter] = ()
    settings: str = ""


def write_page(page: Page, path: Path) -> None:
    """Chapters with nothing in them are left out."""
    chapters = [c for c in page.chapters if c.pictures or c.grids or c.notes or c.failure]
    templates = Environment(
        loader=PackageLoader("hwflow.report", "."), autoescape=True, undefined=StrictUndefined
    )
    text = templates.get_template("page.html").render(page=page, chapters=chapters)
    path.write_text(text, encoding="utf-8", errors="replace")


def grids(metrics: Mapping[str, Any], title: str) -> Iterator[Grid]:
    """A step's plain figures in one table, then a table for each group of figures."""
    groups = {key: value for key, value in metrics.items() if isinstance(value, Mapping)}
    plain = {key: value for key, value in metrics.items() if key not in groups}
    if rows := [(label(k), shown(k, v)) for k, v in plain.items() if v not in (None, [])]:
        yield Grid(title, (), rows)
    for name, group in groups.items():
        if group and all(isinstance(member, Mapping) for member in group.values()):
            keys = dict.fromkeys(key for member in group.values() for key in member)
            cells = [[label(k), *(shown(k, m.get(k)) for m in group.values())] for k in keys]
            yield Grid(label(name), ["", *map(label, group)], cells)
        else:
            yield from grids(group, label(name))


def label(key: str) -> str:
    """`static_power_mw` reads as 'Static power (mW)'. A dotted key of a template stays as it is."""
    if "." in key:
        return key
    *words, last = [_ACRONYMS.get(word, word) for word in key.split("_")]
    text = " ".join([*words, f"({_UNITS[last]})" if words and last in _UNITS else last])
    return text[:1].upper() + text[1:]


def shown(key: str, value: Any) -> str:
    """A figure as a reader wants it; `key` tells a share from a plain number."""
    if isinstance(value, Mapping):
        return ", ".join(f"{label(name)} {shown(name, item)}" for name, item in value.items())
    if isinstance(value, list):
        apart = "\n" if any(isinstance(item, str | Mapping) for item in value) else ", "
        more = [f"and {len(value) - _MOST_ITEMS:,} more"] * (len(value) > _MOST_ITEMS)
        return apart.join([*(shown(key, item) for item in value[:_MOST_ITEMS]), *more])
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if _SHARES & set(key.split("_")) and key.rpartition("_")[2] not in _UNITS:
            return f"{value:.2%}"
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:,.5g}"
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
