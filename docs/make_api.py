"""Write docs/api.md from the docstrings of the public names: `python docs/make_api.py`."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
SIGNATURE_WIDTH = 96
PUBLIC = {
    "Running flows": {
        "hwflow.flow": "run_flow run_step import_file Run Run.design Run.metrics Run.result "
        "Run.flow Run.folder",
        "hwflow.sweep": "run_sweep summarise_sweep",
    },
    "Bringing hardware up": {
        "hwflow.lab": "bring_up classify SimulatedBench SimulatedBench.measure "
        "SimulatedBench.drift CalibratedMesh CalibratedMesh.setting_for",
        "hwflow.lab.simulated": "BenchErrors",
        "hwflow.design.electronics": "read_electronics",
        "hwflow.flow.rehearsal": "simulate_frames",
        "hwflow.lab.optical.calibration": "Calibration Calibration.load Calibration.outputs",
    },
    "Torch modules": {
        "hwflow.nn": "ClementsMesh Interferometer Interferometer.forward Interferometer.matrix "
        "Interferometer.circuit propagate DiffractiveStack lens aperture "
        "Network Network.design",
        "hwflow.training": "BetaLasso",
    },
    "Settings and data": {
        "hwflow.config.flow": "load_flow",
        "hwflow.config.pdk": "load_pdk",
        "hwflow.config.package": "load_package in_package",
        "hwflow.data": "load_dataset Dataset Split",
        "hwflow.data.beams": "hermite_gauss",
    },
    "Designs and circuits": {
        "hwflow.design": "decompose",
        "hwflow.design.clements": "clements_mesh",
        "hwflow.design.passes": "compile_design",
        "hwflow.design.network": "Design",
        "hwflow.design.circuit": "Circuit Circuit.matrix Circuit.power_mw",
    },
    "Devices": {
        "hwflow.devices": "device_models DeviceModels Conditions PhaseErrors Source",
        "hwflow.design.response": "response_of",
    },
    "Layouts": {
        "hwflow.chip": "footprint Footprint LayerFootprint package_limits PackageLimits "
        "write_chip write_core write_drive_files",
    },
    "Reading files back": {
        "hwflow.verify.layout": "check_layout",
        "hwflow.verify.chip": "read_back_chip ChipReadBack",
        "hwflow.verify.mask_files": "read_mask_file",
    },
}
"""Each chapter's modules, and the names that the page gives from each."""
INTRODUCTION = """# The Python API

<!-- Made from the docstrings by `python docs/make_api.py`. -->

These are hwflow's public functions and classes. Any other name may change without notice. A name
ends in its unit, as `pitch_um` and `phase_rad` do. Bad input raises `hwflow.errors.InputError`, and
hardware that fails a check raises `hwflow.errors.DesignCheckError`. Examples that name a folder in
`runs/` need a finished run there, such as those of the tutorials. The classes of `hwflow.config`
are the sections of the [settings](settings.md), and those of `hwflow.flow.results` hold the
metrics of the steps.
"""


def public_objects() -> Iterator[tuple[str, str, Any]]:
    """Each public name's chapter, its full name, and the function, class or method itself."""
    for chapter, modules in PUBLIC.items():
        for module, names in modules.items():
            for name in names.split():
                found = import_module(module)
                for part in name.split("."):
                    found = getattr(found, part)
                yield chapter, f"{module}.{name}", found


def page() -> str:
    chapters = {title: [f"## {title}"] for title in PUBLIC}
    for chapter, name, found in public_objects():
        chapters[chapter] += _entry(name, found)
    links = " · ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in PUBLIC)
    blocks = [block for chapter in chapters.values() for block in chapter]
    return "\n\n".join([INTRODUCTION.strip(), links, *blocks]) + "\n"


def _entry(name: str, found: Any) -> list[str]:
    node = ast.parse(textwrap.dedent(inspect.getsource(found))).body[0]
    docstring = ast.get_docstring(node)
    if not docstring:
        raise ValueError(f"{name} is public, so it needs a docstring.")
    summary, *parts = re.split(r"^(\w+):\n", docstring, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], map(textwrap.dedent, parts[1::2]), strict=True))
    is_method = "." in found.__qualname__
    blocks = [f"#### `{found.__qualname__}`" if is_method else f"### `{name}`"]
    blocks += [*_signature(node), summary.strip()]
    if isinstance(node, ast.ClassDef) and "Args" not in sections:
        blocks += _fields(node)
    return blocks + [_section(title, text.strip()) for title, text in sections.items()]


def _signature(node: ast.FunctionDef | ast.ClassDef) -> list[str]:
    """A function's, or that of a class's own `__init__` if it has one."""
    inits = [each for each in node.body if getattr(each, "name", "") == "__init__"]
    if isinstance(node, ast.ClassDef) and not inits:
        return []
    function = inits[0] if inits else node
    function.args.args = [each for each in function.args.args if each.arg not in ("self", "cls")]
    returns = f" -> {ast.unparse(function.returns)}" if not inits else ""
    call = f"{node.name}({ast.unparse(function.args).replace('=', ' = ')}){returns}"
    lines = [""]
    for argument in re.split(r"(?<=,) (?=\*|\w+:)", call):
        if len(lines[-1] + argument) >= SIGNATURE_WIDTH:
            lines.append("   ")
        lines[-1] += f" {argument}"
    return ["```python\n" + "\n".join(lines).strip() + "\n```"]


def _fields(node: ast.ClassDef) -> list[str]:
    """A dataclass's fields, each with the string that follows it in the source."""
    rows = []
    for field, after in pairwise([*node.body, None]):
        if isinstance(field, ast.AnnAssign):
            note = after.value.value if isinstance(after, ast.Expr) else ""
            rows.append(f"- `{ast.unparse(field.target)}: {ast.unparse(field.annotation)}` {note}")
    return ["\n".join(" ".join(row.split()) for row in rows)] if rows else []


def _section(title: str, text: str) -> str:
    if title.startswith("Example"):
        return "```pycon\n" + re.sub(r" *# doctest:.*", "", text) + "\n```"
    if title in ("Args", "Attributes"):
        items = (item.split(":", 1) for item in re.split(r"\n(?=\S)", text))
        return "\n".join(f"- `{name}`: {' '.join(meaning.split())}" for name, meaning in items)
    return f"**{title}:** {' '.join(text.split())}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
