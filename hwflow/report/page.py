"""One HTML page that needs no other file. Jinja escapes all the text that goes into it."""

import base64
import mimetypes
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_UNITS = {
    **{"mw": "mW", "ma": "mA", "v": "V", "db": "dB", "s": "s", "rad": "rad", "k": "K"},
    **{"nm": "nm", "um": "µm", "mm": "mm", "mm2": "mm²", "px": "pixels", "deg": "°", "j": "J"},
}
_ACRONYMS = {
    "drc": "DRC",
    "mzis": "MZIs",
    "mzi": "MZI",
    "pdk": "PDK",
    "gds": "GDS",
    "dac": "DAC",
    "r2": "R²",
    "rms": "RMS",
    "psnr": "PSNR",
}
_SHARES = {"accuracy", "sparsity", "share", "yield", "saving", "efficiency"}
_MOST_ITEMS = 200
_MOST_ROWS_IN_A_COLUMN = 10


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
    is_prose: bool = False
    """Whether its cells are sentences, which are set to the left across the page."""

    @property
    def layout(self) -> str:
        """Its class in the page's style. A long list of figures runs in several columns."""
        if self.is_prose:
            return "prose"
        return "long" if not self.header and len(self.rows) > _MOST_ROWS_IN_A_COLUMN else "short"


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
    warning: str = ""
    """What the reader must see before the headlines."""


def write_page(page: Page, path: Path) -> None:
    """Chapters with nothing in them are left out."""
    chapters = [c for c in page.chapters if c.pictures or c.grids or c.notes or c.failure]
    templates = Environment(
        loader=PackageLoader("hwflow.report", "."), autoescape=True, undefined=StrictUndefined
    )
    text = templates.get_template("page.html").render(page=page, chapters=chapters)
    path.write_text(text, encoding="utf-8", errors="replace")


def grids(metrics: Mapping[str, Any], title: str) -> Iterator[Grid]:
    """A step's single figures in one table, then a table for each list or group of figures."""
    groups = {key: value for key, value in metrics.items() if _is_group(value)}
    singles = [(key, value) for key, value in metrics.items() if key not in groups]
    if rows := [(label(key), shown(key, value)) for key, value in singles if value is not None]:
        yield Grid(title, (), rows)
    for name, group in groups.items():
        if isinstance(group, list):
            yield from [_listed(name, group)] if group else []
        elif group and all(isinstance(member, Mapping) for member in group.values()):
            yield _side_by_side(name, group)
        else:
            yield from grids(group, label(name))


def _is_group(value: Any) -> bool:
    """A list of numbers, one a layer, stays on one line."""
    if isinstance(value, list):
        return not value or isinstance(value[0], str | Mapping)
    return isinstance(value, Mapping)


def _listed(name: str, items: list[Any]) -> Grid:
    """A row for each item."""
    kept, more = items[:_MOST_ITEMS], len(items) - _MOST_ITEMS
    last = [[f"and {more:,} more"]] * (more > 0)
    if not isinstance(items[0], Mapping):
        return Grid(label(name), (), [[shown(name, item)] for item in kept] + last)
    rows = [[shown(key, item.get(key)) for key in items[0]] for item in kept]
    return Grid(label(name), [*map(label, items[0])], rows + last)


def _side_by_side(name: str, group: Mapping[str, Mapping[str, Any]]) -> Grid:
    """A column for each member. The group's name may be what says that its figures are shares."""
    keys = dict.fromkeys(key for member in group.values() for key in member)
    rows = [
        [label(key), *(shown(f"{name}_{key}", member.get(key)) for member in group.values())]
        for key in keys
    ]
    return Grid(label(name), ["", *map(label, group)], rows)


def word(part: str) -> str:
    """One word of a key, as it is written in a sentence."""
    return _ACRONYMS.get(part, part)


def label(key: str) -> str:
    """`static_power_mw` reads as 'Static power (mW)'. A dotted key of a template stays as it is."""
    if "." in key:
        return key
    *words, last = map(word, key.split("_"))
    text = " ".join([*words, f"({_UNITS[last]})" if words and last in _UNITS else last])
    return text[:1].upper() + text[1:]


def shown(key: str, value: Any) -> str:
    """A figure as a reader wants it; `key` tells a share from a plain number."""
    if isinstance(value, list):
        return ", ".join(shown(key, item) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if _SHARES & set(key.split("_")) and key.rpartition("_")[2] not in _UNITS:
            return f"{value:.2%}"
        return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:,.5g}"
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
