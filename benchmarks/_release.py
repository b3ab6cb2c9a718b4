"""Time the same work under the released version and under this tree, each in new processes.

A benchmark is a script in this folder that lists its rows and calls `compare`:

    from _release import Command, Goal, Row, compare

    setup = [Command("train quickstart -o run")]
    compare([Row("report", Command("report run"), Goal(must=2, aim=4), setup)])

The release is unpacked from git into a temporary folder, where it must compile its kernels afresh.
To save that time, set HWFLOW_RELEASE to a folder that holds it already.

A child's peak memory starts from its parent's, so a script that uses this module imports nothing
large: it makes its inputs in a `Python` step.
"""

import compileall
import io
import json
import os
import shlex
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

RELEASE = "1474be2"
THIS_TREE = Path(__file__).resolve().parent.parent
_MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10
_CLOCKS_FILE = "clocks.json"
_SELF_TIMED = """
{before}
import json as _json, resource as _resource, time as _time
def _clocks():
    peak = _resource.getrusage(_resource.RUSAGE_SELF).ru_maxrss
    return _time.perf_counter(), _time.process_time(), peak
_started = _clocks()
{code}
with open({clocks_file!r}, "w") as _file:
    _json.dump([end - start for start, end in zip(_started, _clocks())], _file)
"""


@dataclass(frozen=True)
class Command:
    """What follows `hwflow` on a command line. The whole process is timed."""

    line: str
    released: str | None = None
    """The line for the release, where it needs another to do the same work. "" skips the step."""


@dataclass(frozen=True)
class Python:
    """Source code for a new interpreter. The whole process is timed, unless there is a `before`."""

    code: str
    before: str | None = None
    """Runs first in the same process. Only the time and memory that `code` adds then count."""


Step = Command | Python


@dataclass(frozen=True)
class Goal:
    """How many times faster than the release, or than a peer, this tree must be and aims to be."""

    must: float
    aim: float | None = None

    def verdict(self, ratio: float) -> str:
        stated = f"must {self.must:g}×" + (f", aim {self.aim:g}×" if self.aim else "")
        if ratio < self.must:
            return f"{stated}: MISSED"
        return f"{stated}: {'aim met' if self.aim and ratio >= self.aim else 'met'}"


@dataclass(frozen=True)
class Row:
    """One piece of work. The rows of a comparison share a folder, so each can use the last's."""

    name: str
    timed: Step
    goal: Goal | None = None
    setup: Sequence[Step] = ()
    """Run first, and not timed: they make the inputs and compile the kernels."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Text files to write before the setup, by name."""
    repeats: int = 1
    """The trees take turns, and the run with the least CPU time counts."""


@dataclass(frozen=True, order=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.cpu_s:>8.2f}{self.wall_s:>8.2f}{self.peak_mb:>7.0f}"


def compare(rows: Sequence[Row]) -> dict[str, tuple[Cost, Cost]]:
    """Print each row's cost in both trees, and return them by name: the release's, then ours."""
    width = max(len(row.name) for row in rows)
    titles = f"{'CPU (s)':>8}{'wall':>8}{'MB':>7}"
    print(f"{'':<{width}}{RELEASE:>23}{'this tree':>23}{'ratio of':>15}")
    print(f"{'':<{width}}{titles}{titles}{'CPU':>8}{'wall':>7}", flush=True)
    costs = {}
    with released_tree() as released, TemporaryDirectory() as theirs, TemporaryDirectory() as ours:
        places = (released, Path(theirs)), (THIS_TREE, Path(ours))
        for row in rows:
            for tree, folder in places:
                for name, text in row.files.items():
                    (folder / name).write_text(text, encoding="utf-8")
                for step in row.setup:
                    run(step, folder, tree)
            turns = [
                [run(row.timed, folder, tree) for tree, folder in places]
                for _ in range(row.repeats)
            ]
            old, new = costs[row.name] = tuple(map(min, zip(*turns, strict=True)))
            ratio = old.cpu_s / new.cpu_s
            ratios = f"{ratio:>7.1f}×{old.wall_s / new.wall_s:>6.1f}×"
            verdict = row.goal.verdict(ratio) if row.goal else ""
            print(f"{row.name:<{width}}{old}{new}{ratios}  {verdict}", flush=True)
    return costs


def run(step: Step, folder: Path, tree: Path = THIS_TREE) -> Cost:
    """Run a step in `folder` with the hwflow of `tree`. If it fails, stop and show its output."""
    if isinstance(step, Command):
        line = step.line if tree == THIS_TREE or step.released is None else step.released
        arguments = ["-m", "hwflow", *shlex.split(line)] if line else ["-c", ""]
        return run_process([sys.executable, *arguments], folder, tree)
    if step.before is None:
        return run_process([sys.executable, "-c", step.code], folder, tree)
    source = _SELF_TIMED.format(before=step.before, code=step.code, clocks_file=_CLOCKS_FILE)
    run_process([sys.executable, "-c", source], folder, tree)
    wall_s, cpu_s, added = json.loads((folder / _CLOCKS_FILE).read_text())
    return Cost(cpu_s, wall_s, added / _MAXRSS_PER_MB)


def run_process(arguments: list[str], folder: Path, tree: Path = THIS_TREE) -> Cost:
    """The cost of a whole process, with that of the children that it waited for."""
    _compile(tree)
    log_path, environment = folder / "benchmark.log", os.environ | {"PYTHONPATH": str(tree)}
    started = time.perf_counter()
    with log_path.open("w") as log:
        process = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    wall_s = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{shlex.join(arguments)} failed in {tree}:\n{log_path.read_text()}")
    return Cost(usage.ru_utime + usage.ru_stime, wall_s, usage.ru_maxrss / _MAXRSS_PER_MB)


@cache
def _compile(tree: Path) -> None:
    """An installed package has its bytecode, so no timing should include making that."""
    compileall.compile_dir(tree / "hwflow", quiet=1)


@contextmanager
def released_tree() -> Iterator[Path]:
    if given := os.environ.get("HWFLOW_RELEASE"):
        yield Path(given).resolve()
        return
    archive = subprocess.run(
        ["git", "archive", RELEASE], cwd=THIS_TREE, check=True, stdout=subprocess.PIPE
    )
    with TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
        yield Path(folder)
