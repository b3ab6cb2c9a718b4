"""Put one step's results in place: skip it, copy it from another run, or run it."""

import logging
import time
from dataclasses import asdict, replace
from pathlib import Path

from hwflow.config.records import Origin, Record
from hwflow.errors import DesignCheckError
from hwflow.flow.catalogue import STEPS
from hwflow.flow.cluster import call_followers
from hwflow.flow.inputs import Inputs
from hwflow.flow.layout_names import rename_layout
from hwflow.flow.metrics import FailedCheck, Metrics, Result
from hwflow.flow.outcome import digest, file_digest
from hwflow.flow.results import ExportedGds, Verified
from hwflow.flow.sharing import copy_shared
from hwflow.flow.staleness import origin_of, retire_stale, why_run_again

log = logging.getLogger(__name__)


def bring_up_to_date(inputs: Inputs, step: str) -> Metrics:
    record = inputs.run.record(step)
    if record is None:
        return execute(inputs, step)
    if reason := why_run_again(inputs, step, record):
        log.info("%s: running again, as %s", step, reason)
        return execute(inputs, step)
    log.info("%s: up to date", step)
    retire_stale(inputs, inputs.run.digests(), after=step)
    adopt(inputs)
    return record.metrics


def execute(inputs: Inputs, step: str, **files: Path) -> Metrics:
    """Make the step's results. Those that fail a check are kept too, unless they are a design."""
    origin, started = origin_of(inputs, step), time.monotonic()
    workspace = inputs.run.workspace(step, [origin.address, *map(_identity, files.values())])
    if shared := copy_shared(inputs, step, origin, workspace / "out"):
        lender, metrics = shared
        _publish(inputs, step, workspace, origin, metrics)
        log.info("%s: copied from %s", step, lender.path)
        return metrics
    log.info("%s: started", step)
    call_followers(inputs, step, workspace / "checkpoints", files)
    try:
        result = STEPS[step].run(inputs, workspace / "out", workspace / "checkpoints", **files)
    except DesignCheckError as error:
        if isinstance(error, FailedCheck):
            _act_on_verdict(inputs, error.result)
        if not STEPS[step].makes_design:
            _publish(inputs, step, workspace, origin, error.metrics | {"failed": str(error)})
        raise
    _act_on_verdict(inputs, result)
    _publish(inputs, step, workspace, origin, result.metrics())
    log.info("%s: done in %.1f s", step, time.monotonic() - started)
    return result.metrics()


def adopt(inputs: Inputs) -> None:
    """Make this flow the run's own."""
    for key, template in inputs.templates.items():
        heading = f"# A record, which hwflow rewrites. To edit it, copy it and --set {key}=COPY.\n"
        if template:
            inputs.run.write_settings(key, template, heading)
        else:
            (inputs.run.path / f"{key}.yaml").unlink(missing_ok=True)
    inputs.run.write_settings("flow", inputs.kept or inputs.flow)
    inputs.run.write_metrics()


def _act_on_verdict(inputs: Inputs, result: Result) -> None:
    """`verify` only judges. A layout is withdrawn here, where the run's other results are retired.

    This comes before the verdict is recorded, so no kill leaves a chip.gds that is known to fail.
    """
    if isinstance(result, Verified):
        rename_layout(inputs.run.folder(ExportedGds.step), result.faults.is_layout_sound)


def _publish(inputs: Inputs, step: str, workspace: Path, origin: Origin, metrics: Metrics) -> None:
    run = inputs.run
    digests = run.digests() | {step: digest(workspace / "out", metrics)}
    # A verdict may have renamed a layout, and so changed the digest of its export.
    made_from = asdict(replace(origin, inputs=STEPS[step].among(digests)))
    record = Record(**made_from, digest=digests[step], metrics=metrics, failed="failed" in metrics)
    # Later results go first, so that a kill at any point leaves nothing stale looking current.
    retire_stale(inputs, digests, after=step, data=origin.data)
    run.supersede(step)
    adopt(inputs)
    run.publish(step, workspace, record)


def _identity(path: Path) -> str:
    """A folder of frames leaves no checkpoints, so its name will do."""
    return str(path) if path.is_dir() else file_digest(path)
