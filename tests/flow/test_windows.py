"""A whole flow under two of Windows's rules, which Linux lets a program break unnoticed."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import gdstk
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from hwflow.flow import run_flow, run_step
from hwflow.training.loop.checkpoint import State

FLOW = """
data: {source: digits, train_limit: 300}
model: {kind: mesh, mesh: {fft_side: 2}}
train: {epochs: 3, distill: {teacher_epochs: 1, teacher_width: 4}}
export: {oasis: true}
"""


def files_in_use():
    """Those that this process has open or mapped."""
    mapped = Path("/proc/self/maps").read_text("utf-8").splitlines()
    used = {line.split(maxsplit=5)[-1] for line in mapped}
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            used.add(str(link.readlink()))
    return set(map(Path, used))


@pytest.fixture
def windows_rules(monkeypatch):
    """No file in use is moved, replaced or deleted, and gdstk is given ASCII names alone."""
    if not Path("/proc/self/maps").exists():
        pytest.skip("only Linux lists a process's files like this")

    def unless_in_use(action):
        def checked(*paths, **options):
            if not options.get("dir_fd"):
                roots = [Path(path).resolve() for path in paths]
                busy = [used for used in files_in_use() if any(map(used.is_relative_to, roots))]
                assert not busy, f"{action.__name__} of {paths}, with {busy} in use"
            return action(*paths, **options)

        return checked

    def ascii_only(action):
        def checked(*arguments, **options):
            names = [str(each) for each in arguments if isinstance(each, str | Path)]
            assert all(name.isascii() for name in names), names
            return action(*arguments, **options)

        return checked

    for module, name in (os, "replace"), (os, "rename"), (os, "unlink"), (shutil, "rmtree"):
        monkeypatch.setattr(module, name, unless_in_use(getattr(module, name)))

    class Library(gdstk.Library):
        write_gds, write_oas = map(ascii_only, (gdstk.Library.write_gds, gdstk.Library.write_oas))

    monkeypatch.setattr(gdstk, "Library", Library)
    monkeypatch.setattr(gdstk, "read_gds", ascii_only(gdstk.read_gds))


def test_the_rules_refuse_to_replace_a_mapped_checkpoint(windows_rules, tmp_path):
    save_file({"weight": torch.ones(9)}, tmp_path / "old")
    (tmp_path / "new").touch()
    with safe_open(tmp_path / "old", "pt") as file:
        weight = file.get_tensor("weight")
    with pytest.raises(AssertionError, match="in use"):
        (tmp_path / "new").replace(tmp_path / "old")
    assert weight.sum() == 9


def test_an_interrupted_flow_resumes_in_a_home_with_accents(windows_rules, tmp_path, monkeypatch):
    (home := tmp_path / "José 王").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(home))
    save, started_in = State.save, Path.cwd()

    def save_and_stop(state, path):
        save(state, path)
        monkeypatch.setattr(State, "save", save)
        raise KeyboardInterrupt

    monkeypatch.setattr(State, "save", save_and_stop)
    monkeypatch.setattr("hwflow.training.loop.fit.CHECKPOINT_INTERVAL_S", 0)
    (flow := home / "flow.yaml").write_text(FLOW)
    with pytest.raises(KeyboardInterrupt):
        run_flow(flow, home / "run", train_only=True)
    run_flow(flow, home / "run", train_only=True)
    for step in "export-gds", "export-gds", "report":
        run_step(home / "run", step)
    assert (home / "run" / "export-gds" / "chip.oas").read_bytes().startswith(b"%SEMI-OASIS")
    assert "<svg" in (home / "run" / "report" / "figures" / "chip.svg").read_text("utf-8")
    assert Path.cwd() == started_in
