"""Run steps in a run directory: skip what is current, say why the rest runs, retire the stale."""

import logging
import time
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from hwflow.config.flow import Flow, load_flow, make_flow
from hwflow.config.schema import flatten
from hwflow.design.plate import check_makeable
from hwflow.errors import DesignCheckError, InputError
from hwflow.flow.catalogue import STEPS, asked_for, before
from hwflow.flow.context import Context, Inputs
from hwflow.flow.directory import Record, Run, digest

log = logging.getLogger(__name__)
Metrics = dict[str, Any]


def run_flow(
    flow: str | Path | Flow,
    run: str | Path | None = None,
    overrides: Iterable[str] = (),
    train_only: bool = False,
) -> dict[str, Metrics]:
    """Bring `run` up to date with every step that `flow` asks for, and return their metrics."""
    flow = flow if isinstance(flow, Flow) else load_flow(flow, overrides)
    inputs = Inputs(Run(Path(run or Path("runs", flow.name))), flow)
    _check(inputs)
    steps = asked_for(flow)
    _ = inputs.dataset
    with inputs.run.locked():
        _claim(inputs)
        for step in STEPS.values():
            if step.name not in steps and step.makes_design and not train_only:
                _retire(inputs.run, step.name, "the flow does not ask for it")
            elif step.name in (["train"] if train_only else steps):
                _bring_up_to_date(inputs, step.name)
        return inputs.run.metrics()


def run_step(run: str | Path, step: str, overrides: Iterable[str] = (), **files: Path) -> Metrics:
    """Run one step on the latest design in `run`, and return its metrics."""
    directory = Run(Path(run))
    inputs = Inputs(directory, directory.flow(tuple(overrides)))
    _check(inputs)
    with directory.locked():
        directory.design_step(step)
        _refuse_changes_to_earlier_steps(inputs, step)
        _retire_stale(inputs)
        if not STEPS[step].makes_design:
            return _execute(inputs, step, **files)
        metrics = _bring_up_to_date(inputs, step)
        if step != "compile" and inputs.flow.compile:
            _bring_up_to_date(inputs, "compile")
        return metrics


def import_file(file: Path, run: str | Path, overrides: Iterable[str] = ()) -> Metrics:
    """Start `run` from a design made elsewhere."""
    inputs = Inputs(Run(Path(run)), make_flow({"name": "imported"}, overrides, "--set"))
    _check(inputs)
    with inputs.run.locked():
        _claim(inputs)
        if inputs.run.record("train"):
            raise InputError(f"{run} holds a trained network. Import into another with -o.")
        return _execute(inputs, "import", file=file)


def _check(inputs: Inputs) -> None:
    """Find what is wrong with the templates, all at once, before any work starts."""
    problems = []
    for key in ("pdk", "process"):
        try:
            getattr(inputs, key)
        except InputError as error:
            problems.append(f"{key}: {error}")
    if problems:
        raise InputError("\n".join(problems))
    if inputs.flow.model.has_masks:
        check_makeable(inputs.flow.model.optics, inputs.flow.quantize, inputs.process)


def _claim(inputs: Inputs) -> None:
    run, name = inputs.run, inputs.flow.name
    if run.metrics():
        if (held := run.flow().name) != name:
            raise InputError(
                f"{run.path} is a run of '{held}', not '{name}'. Pick another with -o."
            )
        return
    visible = [path for path in run.path.iterdir() if not path.name.startswith(".")]
    if visible and not (run.path / ".unfinished").exists():
        raise InputError(f"{run.path} holds other files ({visible[0].name}). Pick another with -o.")
    (run.path / ".unfinished").mkdir(exist_ok=True)
    _adopt(inputs)


def _adopt(inputs: Inputs) -> None:
    """Make this flow the run's own."""
    for key in ("pdk", "process", "flow"):
        inputs.run.write_settings(key, getattr(inputs, key))


def _bring_up_to_date(inputs: Inputs, step: str) -> Metrics:
    record = inputs.run.record(step)
    if record is None:
        return _execute(inputs, step)
    if reason := _why_stale(inputs, step, record) or _why_incomplete(inputs, step, record):
        log.info("%s: running again, as %s", step, reason)
        return _execute(inputs, step)
    log.info("%s: up to date", step)
    _retire_stale(inputs, after=step)
    _adopt(inputs)
    return record.metrics


def _execute(inputs: Inputs, step: str, **files: Path) -> Metrics:
    log.info("%s: started", step)
    run, settings, started = inputs.run, _settings(inputs, step), time.monotonic()
    data = inputs.dataset.fingerprint if step == "train" else None
    context = Context(inputs, step, run.workspace(step, [settings, run.inputs(step), data]))
    failure = None
    try:
        metrics = import_module(f"hwflow.flow.steps.{STEPS[step].module}").run(context, **files)
    except DesignCheckError as error:
        if STEPS[step].makes_design:
            raise
        metrics, failure = error.metrics | {"failed": str(error)}, error
    own, message = digest(context.folder), failure and str(failure)
    record = Record(settings, run.inputs(step), data, own, metrics, message or None)
    # Later results go first: killed at any point, the run shows nothing stale as current.
    replaced = run.inputs("report") | {step: own}
    _retire_stale(inputs, after=step, digests=replaced)
    run.publish(step, context.workspace, record)
    if step != "report-power":
        _adopt(inputs)
    if failure:
        raise failure
    log.info("%s: done in %.1f s", step, time.monotonic() - started)
    return metrics


def _settings(inputs: Inputs, step: str) -> dict[str, Any]:
    """The values that `step` depends on, by dotted key."""
    flow = inputs.flow
    # Where the data lies does not matter, as its fingerprint is compared.
    values = flow.model_dump(
        mode="json", exclude={"data": {"source"}, "pdk": True, "process": True}
    )
    for key, is_used in {"pdk": flow.model.has_mesh, "process": flow.model.has_masks}.items():
        if is_used or inputs.run.record("import"):
            values[key] = getattr(inputs, key).model_dump(mode="json", exclude={"description"})
    wanted = tuple(f"{key}." for key in STEPS[step].settings)
    return {key: value for key, value in flatten(values) if f"{key}.".startswith(wanted)}


def _changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [key for key in new | old if old.get(key) != new.get(key)]


def _why_stale(inputs: Inputs, step: str, record: Record) -> str | None:
    settings = _settings(inputs, step)
    if keys := _changes(record.settings, settings):
        told = [
            f"{key} changed from {record.settings.get(key)} to {settings.get(key)}" for key in keys
        ]
        return ", ".join(told[:3]) + (f" and {len(keys) - 3} more changed" if len(keys) > 3 else "")
    if steps := _changes(record.inputs, inputs.run.inputs(step)):
        return f"the results of {steps[0]} changed"
    return None


def _why_incomplete(inputs: Inputs, step: str, record: Record) -> str | None:
    if record.data and record.data != inputs.dataset.fingerprint:
        return "the data changed"
    if record.failure:
        return "it failed a check"
    return "its files were changed" if digest(inputs.run.folder(step)) != record.digest else None


def _retire_stale(
    inputs: Inputs, after: str | None = None, digests: dict[str, str] | None = None
) -> None:
    """Retire each step whose inputs have changed or, past `after`, whose settings have."""
    run = inputs.run
    digests = dict(run.inputs("report") if digests is None else digests)
    for step in STEPS.values():
        is_later = after is not None and STEPS[after] in before(step.name)
        record = run.record(step.name)
        if record is None or (after is not None and not is_later):
            continue
        read = {s.name for s in before(step.name) if s.makes_design or s.name in step.reads}
        changed = _changes(record.inputs, {name: digests[name] for name in read & set(digests)})
        if is_later and not changed:
            changed = _changes(record.settings, _settings(inputs, step.name))
        if changed:
            _retire(run, step.name, f"{changed[0]} changed")
            digests.pop(step.name, None)


def _retire(run: Run, step: str, reason: str) -> None:
    if run.record(step):
        log.info("%s: moved to superseded/, as %s", step, reason)
        run.supersede(step)


def _refuse_changes_to_earlier_steps(inputs: Inputs, step: str) -> None:
    """One step cannot honour a setting that only an earlier one reads."""
    own = _settings(inputs, step)
    for earlier in before(step):
        if earlier.makes_design and (record := inputs.run.record(earlier.name)):
            changed = _changes(record.settings, _settings(inputs, earlier.name))
            shared = ("pdk.", "seed", "train.batch_size", "train.electronics_learning_rate")
            if keys := [key for key in changed if key not in own and not key.startswith(shared)]:
                raise InputError(
                    f"{keys[0]} belongs to {earlier.name}, which ran with "
                    f"{record.settings.get(keys[0])}. Use hwflow run to redo the steps from there."
                )
