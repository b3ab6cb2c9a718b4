"""The schema of a flow, and how one is read and changed from the command line."""

import logging
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from hwflow.config.bench import BenchSettings
from hwflow.config.controls import Controls
from hwflow.config.convolution import NOT_PRUNABLE
from hwflow.config.data import NAMED_DATASETS, Data
from hwflow.config.files import Shelf, bundled, expand_home, locate, parse_yaml, read_yaml
from hwflow.config.imported import ImportedModel
from hwflow.config.instruments import Display
from hwflow.config.mesh import Mesh
from hwflow.config.optics import MaskExport, Optics, Quantize
from hwflow.config.process import is_modulator
from hwflow.config.schema import Section, validate
from hwflow.config.system import System
from hwflow.config.training import Calibrate, Compile, Prune, Robustness, Train
from hwflow.errors import InputError

log = logging.getLogger(__name__)
_OF_STACKS = ("size", "layers", "spacing_um", "initial_lenslets", "input_tiles", "readout")
"""The settings of `Optics` that convolutional optics work out for themselves, or do without."""


class Model(Section):
    """The network."""

    kind: Literal["diffractive", "mesh", "cascade"] = "mesh"
    """Phase masks, MZI meshes, or masks whose camera drives meshes."""
    optics: Optics = Optics()
    """The phase masks of a diffractive model or a cascade."""
    mesh: Mesh = Mesh()
    """The meshes of a mesh model or a cascade."""

    @model_validator(mode="before")
    @classmethod
    def _masks_have_a_camera_by_default(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("kind") in ("diffractive", "cascade"):
            optics = values.get("optics", {})
            if isinstance(optics, dict):
                return values | {"optics": {"camera": {}} | optics}
        return values

    @property
    def has_masks(self) -> bool:
        return self.kind != "mesh"

    @property
    def has_mesh(self) -> bool:
        return self.kind != "diffractive"

    @model_validator(mode="after")
    def _convolution_sets_the_geometry(self) -> Self:
        if not (self.has_masks and self.optics.convolution):
            return self
        if self.has_mesh:
            raise ValueError("optics.convolution needs kind: diffractive")
        defaults = Optics()
        if given := [k for k in _OF_STACKS if getattr(self.optics, k) != getattr(defaults, k)]:
            raise ValueError(f"with optics.convolution, remove optics.{', optics.'.join(given)}")
        return self


class Export(Section):
    """How the chip is written."""

    core_only: bool = False
    """Leave out pads, gratings and the die check, for networks too large to build."""
    oasis: bool = False
    """Write chip.oas as well."""


class Flow(Section):
    """All that a run does. `hwflow run` skips a step whose section is null."""

    name: str = Field("flow", min_length=1, max_length=100, pattern=r"^[^/\\\x00.][^/\\\x00]*$")
    """Names the run directory. By default, the file's name."""
    description: str = ""
    """One line on what the flow is for."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the starting phases, the order of samples and every drawn error."""
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`cpu`, `cuda`, `cuda:N`, or `auto` for a GPU where there is one."""
    pdk: str = "generic"
    """The chip's process: a bundled template's name or a file."""
    prefer_foundry_cells: bool = False
    """Draw the PDK's `foundry_cells` if they are installed, and otherwise say so in the log."""
    package: str | None = None
    """The chip's package: a bundled template's name or a file. Without one, the PDK's `die`,
    `pads` and `gratings` say what may be."""
    process: str = "ideal"
    """The masks' process: a bundled template's name or a file."""
    data: Data = Data()
    """The labelled samples."""
    model: Model = Model()
    """The network."""
    train: Train = Train()
    """Training from the start."""
    imported: ImportedModel | None = None
    """A model made elsewhere, to start from instead."""
    prune: Prune | None = None
    """Pruning."""
    quantize: Quantize | None = None
    """Rounding the masks to a few heights."""
    compile: Compile | None = None
    """Fitting the meshes to the PDK. A model with meshes has it unless it is set to null."""
    controls: Controls | None = Controls()
    """Comparing the design with electronics alone. A flow has it unless it is set to null."""
    export: Export = Export()
    """How the chip is written."""
    masks: MaskExport = MaskExport()
    """How the masks are written."""
    display: Display = Display()
    """What shows images to the masks, for `probe` and `patterns`."""
    robustness: Robustness | None = None
    """Monte Carlo trials."""
    bench: BenchSettings | None = None
    """Bringing up simulated chips or benches. Its readings and limit hold for real ones too."""
    calibrate: Calibrate = Calibrate()
    """Retraining a made chip."""
    system: System = System()
    """The lasers and electronics round the optics."""

    @model_validator(mode="before")
    @classmethod
    def _meshes_compile_by_default(cls, values: Any) -> Any:
        has_mesh = _get(values, "model.kind") != "diffractive"
        return {"compile": {}} | values if has_mesh and isinstance(values, dict) else values

    @model_validator(mode="before")
    @classmethod
    def _modulators_take_frames_by_default(cls, values: Any) -> Any:
        process = _get(values, "process")
        if isinstance(values, dict) and isinstance(process, str) and is_modulator(process):
            masks = values.get("masks", {})
            if isinstance(masks, dict):
                return values | {"masks": {"formats": ["slm"]} | masks}
        return values

    @model_validator(mode="after")
    def _steps_suit_the_model(self) -> Self:
        for step, fits in {
            "quantize": self.model.has_masks,
            "compile": self.model.has_mesh,
        }.items():
            if getattr(self, step) and not fits:
                raise ValueError(f"a {self.model.kind} model has nothing to {step}: set it to null")
        if self.prune and self.model.has_masks and self.model.optics.convolution:
            raise ValueError(NOT_PRUNABLE)
        budget = (
            self.prune.budget.model_dump(exclude_none=True)
            if self.prune and self.prune.budget
            else {}
        )
        for key in budget.keys() - {"accuracy"}:
            if not (self.model.has_masks if key == "pixels" else self.model.has_mesh):
                raise ValueError(f"prune.budget.{key} does not apply to a {self.model.kind} model")
        if budget.get("inputs", math.inf) <= len(self.model.mesh.hidden):
            raise ValueError("prune.budget.inputs must leave at least one input for each layer")
        return self


FILE_KEYS = (
    "imported.file",
    "train.distill.teacher_logits",
    "train.distill.teacher_model",
    "masks.grey_table",
    "masks.slm_table",
)
_PATH_KEYS = ("data.source", "pdk", "package", "process", *FILE_KEYS)
_LEVEL_KEYS = {"levels", "heights_um"}


def load_flow(name_or_path: str | Path, overrides: Iterable[str] = ()) -> Flow:
    """Read and check a flow's settings.

    Args:
        name_or_path: A bundled flow's name, or a YAML file. A relative path inside the file is
            relative to that file.
        overrides: Changes, each written as for `--set`. A relative path in one of these is
            relative to the working directory.

    Example:
        >>> from hwflow.config.flow import load_flow
        >>> load_flow("first-chip", ["train.epochs=50"]).train.epochs
        50
    """
    is_bundled = str(name_or_path) in bundled("flows")
    if not is_bundled and (kept := Path(name_or_path, "flow.yaml")).is_file():
        raise InputError(
            f"{name_or_path} is a run, not a flow. To go on with it, give {kept} -o {name_or_path}."
        )
    path = locate(name_or_path, "flows")
    values = {"name": path.stem} | read_yaml(path)
    for key in _PATH_KEYS:
        if isinstance(written := _get(values, key), str):
            _set(values, key, _anchored(key, written, path.parent))
    is_record = path.name == "flow.yaml" and path.with_name("metrics.json").is_file()
    if is_record and isinstance(optics := _get(values, "model.optics"), dict):
        optics.setdefault("camera", None)  # A run of format version 1 reads light with no noise.
    flow = make_flow(values, overrides, str(name_or_path))
    # A run's own flow records what ran. In any other, levels but the default were asked for.
    if (quantize := flow.quantize) and quantize.levels not in (quantize.count, Quantize().levels):
        if not is_record:
            validate(Quantize, quantize.model_dump(include=_LEVEL_KEYS), f"quantize in {path}")
        log.warning("quantize.levels in %s has no effect beside quantize.heights_um.", path)
    return flow


def make_flow(values: dict[str, Any], overrides: Iterable[str], origin: str) -> Flow:
    """The flow of `values` with `overrides`; `origin` names it in errors."""
    overridden = set()
    for override in overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not (key and equals):
            raise InputError(f"--set takes key=value, as in train.epochs=5, not '{override}'.")
        if key in _PATH_KEYS and text not in ("", "null"):
            _set(values, key, _anchored(key, text, Path.cwd()))
        else:
            _set(values, key, text if key == "name" else parse_yaml(text, f"--set {key}"))
        overridden.add(key)
    _replace_levels(values, {key for key in _LEVEL_KEYS if f"quantize.{key}" in overridden})
    return validate(Flow, values, origin)


def _replace_levels(values: dict[str, Any], overridden: set[str]) -> None:
    """An override of `levels` or of `heights_um` takes the place of the file's other one."""
    section = values.get("quantize")
    if not (overridden and isinstance(section, dict)):
        return
    if overridden == _LEVEL_KEYS:
        validate(Quantize, {key: section[key] for key in overridden & set(section)}, "--set")
    elif "levels" in overridden:
        section["heights_um"] = None
    elif section.get("heights_um"):
        section.pop("levels", None)


def _anchored(key: str, written: str, folder: Path) -> str:
    shelf: Shelf = "package_templates" if key == "package" else "pdk_templates"
    names = NAMED_DATASETS if key == "data.source" else bundled(shelf)
    path = folder / expand_home(written)
    if key == "data.source" and written in names and path.exists():
        log.warning(
            f"data.source: '{written}' is a dataset's name. For your own {path}, write ./{written}"
        )
    is_mistyped_name = written == path.stem and not path.exists()
    return written if written in names or is_mistyped_name else str(path.resolve())


def _get(values: Any, key: str) -> Any:
    for part in key.split("."):
        values = dict(values).get(part) if isinstance(values, dict | Section) else None
    return values


def _set(values: dict[str, Any], key: str, value: Any) -> None:
    *sections, leaf = key.split(".")
    for part in sections:
        if values.get(part) is None:
            values[part] = {}
        values = values[part]
        if not isinstance(values, dict):
            raise InputError(f"Cannot set {key}: {part} is a value, not a section.")
    values[leaf] = value
