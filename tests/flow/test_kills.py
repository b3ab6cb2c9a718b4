import json
import multiprocessing
import os
import random
import signal
import sys
from contextlib import suppress

import pytest

from hwflow.flow.directory import Run
from hwflow.flow.metrics import FailedCheck
from hwflow.flow.outcome import digest
from hwflow.flow.runner import run_flow
from hwflow.training.loop import fit as loop
from tests.commands import write_flow

KILLS = 50
FILE_EVENTS = ("open", "os.rename", "os.mkdir", "os.remove", "os.rmdir")


def run_until_killed(flow, run, overrides, operations):
    """Die by SIGKILL just before the given number of file operations in the run."""
    loop.CHECKPOINT_INTERVAL_S = 0
    left = [operations]

    def count(event, arguments):
        is_a_read = event == "open" and arguments[1] in ("r", "rb")
        if event in FILE_EVENTS and not is_a_read and str(arguments[0]).startswith(str(run)):
            left[0] -= 1
            if not left[0]:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    # So weak a design fails verify with some seeds. Killed or not, the verdict must be the same.
    with suppress(FailedCheck):
        run_flow(flow, run, overrides)


def assert_whole(run):
    digests = run.digests()
    for step in digests:
        record = run.record(step)
        assert record.digest == digests[step]
        assert record.inputs.items() <= digests.items()
    if (run.path / "metrics.json").exists():
        assert json.loads((run.path / "metrics.json").read_text()).items() <= run.metrics().items()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL and fork")
def test_kills_at_random_moments_lose_nothing(tmp_path):
    flow, rng, run = write_flow(tmp_path), random.Random(0), Run(tmp_path / "killed")
    workers = multiprocessing.get_context("forkserver")
    steps = ["train", "prune", "compile", "export_gds", "verify", "report_power", "report"]
    preloaded = [f"hwflow.flow.steps.{step}" for step in steps]
    workers.set_forkserver_preload([*preloaded, "torch._dynamo", "sklearn.datasets", "pytest"])

    def attempt(folder, seed, operations):
        # Test modules have no importable name, so the worker is given its code as text.
        arguments = (str(flow), str(folder), [f"seed={seed}"], operations)
        source = f"from tests.flow.test_kills import *; run_until_killed{arguments}"
        worker = workers.Process(target=exec, args=(source, {}))
        worker.start()
        worker.join()
        assert worker.exitcode in (0, -signal.SIGKILL)
        return worker.exitcode == 0

    kills, seed, published = 0, 0, set()
    while kills < KILLS:
        while not attempt(run.path, seed, rng.randint(1, 15 + kills)):
            kills += 1
            assert_whole(run)
            published |= set(run.digests().values())
        assert attempt(tmp_path / f"whole-{seed}", seed, -1)
        expected = Run(tmp_path / f"whole-{seed}").digests()
        for step in ("train", "prune", "compile", "export-gds"):
            assert run.digests()[step] == expected[step]
        verdicts = [each.metrics()["verify"] for each in (run, Run(tmp_path / f"whole-{seed}"))]
        assert verdicts[0] == verdicts[1]
        seed += 1
    records = run.path.rglob("step.json")
    assert published <= {digest(p.parent, json.loads(p.read_text())["metrics"]) for p in records}
