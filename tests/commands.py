"""Run the CLI in this process, as a user would type it."""

import json

import yaml
from click.testing import CliRunner

from hwflow.cli import main

SMALL_FLOW = {
    "model": {"mesh": {"fft_side": 3}},
    "train": {"epochs": 12, "learning_rate": 0.03, "electronics_learning_rate": 0.02},
    "prune": {"remove_ps": True, "budget": {"heaters": 45}, "rounds": 3, "learning_rate": 0.04},
    "compile": {"epochs": 3},
    "controls": None,
}


def write_flow(folder, name="small", **sections):
    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(SMALL_FLOW | sections))
    return path


def hwflow(*arguments, code=0):
    """The command's metrics, and what it told the user."""
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout), result.stderr
