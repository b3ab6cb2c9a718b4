"""Whatever is typed into a flow or a template ends in success or in a clear error."""

import random

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from hwflow.cli import main
from hwflow.config.flow import make_flow
from hwflow.config.pdk import load_pdk
from hwflow.config.process import load_process
from hwflow.config.schema import flatten
from tests.commands import hwflow

ODD_VALUES = [None, 0, -1, 1, 3, 0.5, 1e-9, 1e12, "", "text", [], [0], [2, 3], {}, {"a": 1}, True]
TINY_FLOW = {
    "data": {"train_limit": 40, "test_fraction": 0.02, "validation_fraction": 0.02},
    "process": "etched-silica",
    "model": {
        "kind": "cascade",
        "optics": {"size": 4, "layers": 1, "binning": 2, "spacing_um": 1500},
        "mesh": {"hidden": [2]},
    },
    "train": {"epochs": 1},
    "prune": {"epochs": 1, "rounds": 1, "budget": {"heaters": 9}, "remove_ps": True},
    "quantize": {},
    "compile": {"epochs": 1},
}


def write_mutant(settings, rng, path):
    """Give one key an odd value, scale it or delete it."""
    values = settings.model_dump(mode="json", exclude={"sources"})
    key, old = rng.choice([item for item in flatten(values) if not item[0].startswith("foundry")])
    *sections, leaf = key.split(".")
    section = values
    for name in sections:
        section = section[name]
    scaled = [old * factor for factor in (0.001, 0.3, 3, 1000)] if type(old) is float else []
    section[leaf] = rng.choice([*ODD_VALUES, *scaled * 4, "delete"])
    if section[leaf] == "delete":
        del section[leaf]
    path.write_text(yaml.safe_dump(values))
    return f"{key} = {section.get(leaf, 'deleted')!r}"


def assert_no_traceback(commands, change):
    for command in commands:
        result = CliRunner().invoke(main, list(map(str, command)))
        assert isinstance(result.exception, SystemExit | None), (change, result.exception)
        if result.exit_code:
            assert "Error: " in result.stderr, change
            break


@pytest.mark.parametrize("seed", range(80))
def test_mutated_flows_and_processes(seed, tmp_path):
    rng, flow, run = random.Random(seed), tmp_path / "flow.yaml", tmp_path / "run"
    if seed % 4:
        change = write_mutant(make_flow(dict(TINY_FLOW), [], "test"), rng, flow)
    else:
        change = write_mutant(load_process("etched-silica"), rng, tmp_path / "process.yaml")
        flow.write_text(yaml.safe_dump(TINY_FLOW | {"process": "process.yaml"}))
    later = [["prune", run, "--remove-ps"], ["quantize", run], ["export-masks", run]]
    assert_no_traceback([["train", flow, "-o", run], *later, ["report-power", run]], change)


@pytest.mark.parametrize("seed", range(80))
def test_mutated_pdks(seed, tmp_path):
    pdk, run = tmp_path / "pdk.yaml", tmp_path / "run"
    change = write_mutant(load_pdk("generic"), random.Random(seed), pdk)
    np.save(tmp_path / "matrix.npy", [[1, 2j], [0.5, 1]])
    hwflow("import", tmp_path / "matrix.npy", "-o", run)
    assert_no_traceback([["export-gds", run, "--pdk", pdk], ["verify", run]], change)
