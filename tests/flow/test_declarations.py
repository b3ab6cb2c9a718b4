"""A step reads only what it declares, and depends on all of it."""

import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import TypeAdapter

from hwflow.config.flow import make_flow
from hwflow.flow import Run, steps
from hwflow.flow.catalogue import STEPS, before
from hwflow.flow.inputs import Inputs
from hwflow.flow.needs import Earlier, Later, declared
from hwflow.flow.results import ChipSize, ExportedGds, ExportedMasks, MaskSet, Spread

EVERY_SECTION = {
    "model": {"kind": "cascade"},
    "prune": {"budget": {"power_mw": 100}},
    "quantize": {},
    "robustness": {},
}


@pytest.mark.parametrize("sections", [EVERY_SECTION, {"compile": None}])
@pytest.mark.parametrize("name", STEPS)
def test_each_declared_setting_exists_and_has_its_declared_type(tmp_path, name, sections):
    inputs = Inputs(Run(tmp_path), make_flow(dict(sections), (), "test"))
    for setting in STEPS[name].settings:
        [kind] = get_args(setting.__orig_class__)
        TypeAdapter(kind).validate_python(inputs.setting(setting.key), strict=True)


@pytest.mark.parametrize("name", STEPS)
def test_earlier_and_later_steps_are_so(name):
    earlier, context = {step.name for step in before(name)}, STEPS[name].context
    assert {need.kind.step for need in declared(context, Earlier)} <= earlier
    assert not {need.kind.step for need in declared(context, Later)} & earlier


def test_a_step_cannot_reach_what_it_does_not_declare(tmp_path):
    inputs = Inputs(Run(tmp_path), make_flow({}, ["masks.mirror=true"], "test"))
    context = STEPS["export-masks"].context(inputs, "export-masks", tmp_path, tmp_path)
    assert context.masks.mirror
    for name in ("flow", "run", "pdk", "dataset", "seed"):
        assert not hasattr(context, name)
    for path in Path(steps.__file__).parent.glob("*.py"):
        assert not re.search(r"context\._|\bRun\(", path.read_text("utf-8")), path


@pytest.mark.parametrize(
    ("key", "readers"),
    [
        ("export.core_only", "compile export-gds verify robustness bench calibrate report-power"),
        ("prune.budget.power_mw", "prune compile verify bench probe calibrate"),
        ("prune.budget.heaters", "prune verify"),
        (
            "pdk.heater.length_um",
            "prune compile export-gds verify robustness bench probe calibrate report-power",
        ),
        ("train.epochs", "import train"),
        (
            "imported.teaches",
            "import train prune quantize compile robustness bench calibrate controls",
        ),
    ],
)
def test_dependencies_follow_from_the_declarations(key, readers):
    found = [name for name, step in STEPS.items() if step.depends_on(key)]
    assert found == [*readers.split(), "report"]


def test_a_step_depends_on_the_designs_ahead_of_it_and_the_results_that_it_names():
    assert STEPS["train"].reads == ["import"]
    assert STEPS["quantize"].reads == ["import", "train", "prune"]
    assert STEPS["calibrate"].reads[-3:] == ["compile", "export-gds", "probe"]
    assert STEPS["report"].reads == list(STEPS)[:-1]


def test_metrics_are_flat_and_keep_only_the_nulls_that_mean_something():
    masks = {"mask_scheme": "binary", "masks": 3}
    assert ExportedGds(mask_set=MaskSet(**masks)).metrics() == masks
    assert ExportedGds.from_metrics(masks) == ExportedGds(chip=None, mask_set=MaskSet(**masks))
    assert ExportedMasks(files=[], levels=None, side_mm=1.0).metrics()["levels"] is None
    spread = {f"{name}_accuracy": 0.5 for name in ("mean", "std", "p05", "p95")} | {"yield": 0.25}
    assert Spread.from_metrics(spread).yield_ == 0.25
    assert Spread.from_metrics(spread).metrics() == spread
    with pytest.raises(ValueError, match="pads"):
        ChipSize.from_metrics({"heaters": 1})
