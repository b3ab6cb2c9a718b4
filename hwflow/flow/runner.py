"""What each command does to a run: a whole flow, one step, or an import."""

import logging
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from hwflow.config.flow import Flow, load_flow, make_flow
from hwflow.config.schema import did_you_mean
from hwflow.design.plate import check_makeable
from hwflow.errors import InputError
from hwflow.flow.catalogue import STEPS, asked_for
from hwflow.flow.directory import Run
from hwflow.flow.driver import Driver
from hwflow.flow.execution import adopt, bring_up_to_date, execute
from hwflow.flow.inputs import TEMPLATES, Inputs
from hwflow.flow.metrics import Metrics
from hwflow.flow.staleness import (
    refuse_changes_to_earlier_steps,
    retire,
    retire_stale,
    template_changes,
)

log = logging.getLogger(__name__)


def run_flow(
    flow: str | Path | Flow,
    run: str | Path | None = None,
    overrides: Iterable[str] = (),
    train_only: bool = False,
    reuse: Iterable[str | Path] = (),
    until: str | None = None,
) -> dict[str, Metrics]:
    """Run the steps that a flow asks for and that are not up to date, as `hwflow run` does.

    Args:
        flow: A bundled flow's name, a YAML file, or a `Flow`.
        run: The run directory. By default it is `runs/<flow name>`.
        overrides: Changes to the flow, each written as for `--set`.
        train_only: Stop after `train`.
        reuse: Other runs. A step that one of them has made from the same settings, data and
            earlier results is copied from there, and not run.
        until: The last step to run.

    Returns:
        Each step's name, mapped to its metrics.

    Example:
        >>> from hwflow.flow import run_flow
        >>> metrics = run_flow("first-chip", "runs/wine", ["seed=1"])  # doctest: +SKIP
        >>> metrics["bench"]["bench_accuracy"]  # doctest: +SKIP
    """
    if isinstance(flow, Flow):
        flow = make_flow(flow.model_dump(mode="json"), overrides, flow.name)
    else:
        flow = load_flow(flow, overrides)
    inputs = Inputs(Run(run or Path("runs", flow.name)), flow, lenders=lenders_of(reuse))
    _check(inputs)
    if train_only and flow.imported:
        raise InputError("This flow starts from imported.file, not from training. Use hwflow run.")
    until = "train" if train_only else until
    steps = asked_for(flow, until)
    log.info("data: %s training samples", f"{len(inputs.dataset.train):,}")
    with inputs.run.locked():
        _claim(inputs)
        for step in STEPS.values():
            is_dropped = step.makes_design and step.name not in steps
            if is_dropped and inputs.run.record(step.name):
                others = {k: v for k, v in inputs.run.digests().items() if k != step.name}
                retire_stale(inputs, others)
                retire(inputs, step.name, "the flow does not ask for it")
            elif step.name in steps:
                bring_up_to_date(inputs, step.name)
            if step.name == until:
                break
        log.info("The results are in %s", inputs.run.path)
        return inputs.run.metrics()


def run_step(
    run: str | Path,
    step: str,
    overrides: Iterable[str] = (),
    driver: Driver | None = None,
    **files: str | Path,
) -> Metrics:
    """Run one step on the latest design in a run, as the command of that name does.

    Args:
        run: The run directory.
        step: The step's name, such as `export-gds`.
        overrides: Changes to the run's flow, each written as for `--set`.
        driver: For `bench`, the instruments that `--driver` names.
        files: For `calibrate`, its table or frames, as `readings=PATH`.

    Returns:
        The step's metrics.

    Example:
        >>> from hwflow.flow import run_step
        >>> run_step("runs/wine", "report-power")["static_power_mw"]  # doctest: +SKIP
    """
    if step in ("train", "import"):
        raise InputError(f"{step} starts a run. Call run_flow or import_file.")
    if step not in STEPS:
        raise InputError(f"There is no step '{step}'. {did_you_mean(step, list(STEPS))}")
    directory = Run(run)
    stored, flow = directory.flow(), directory.flow(tuple(overrides))
    # Asking once for the cores alone must not leave every later chip without its pads.
    export = flow.export.model_copy(update={"core_only": stored.export.core_only})
    inputs = Inputs(directory, flow, kept=flow.model_copy(update={"export": export}), driver=driver)
    _check(inputs)
    with directory.locked():
        directory.design_step(step)
        if step == "report-power" and (reason := _other_pdk(inputs, stored)):
            log.info("report-power: not recorded, as %s", reason)
            with TemporaryDirectory() as scratch:
                return STEPS[step].run(inputs, Path(scratch), Path(scratch)).metrics()
        refuse_changes_to_earlier_steps(inputs, step, stored)
        if inputs.trained_on and flow.data.source != stored.data.source:
            inputs.trained_dataset()  # The run must not come to name other data than its own.
        retire_stale(inputs, directory.digests())
        if not STEPS[step].makes_design:
            return execute(inputs, step, **{key: Path(file) for key, file in files.items()})
        metrics = bring_up_to_date(inputs, step)
        if step != "compile" and flow.compile:
            bring_up_to_date(inputs, "compile")
        return metrics


def import_file(file: str | Path, run: str | Path, overrides: Iterable[str] = ()) -> Metrics:
    """Start a run from a matrix, a perceptron or phase masks, as `hwflow import` does.

    Args:
        file: An ONNX model, a matrix as (outputs, inputs), or masks in radians.
        run: The run directory to start.
        overrides: Settings, each written as for `--set`. With `data.source` among them, a
            perceptron or masks are scored on that data, and every later step works as it does
            after `train`. A perceptron is compiled too.

    Returns:
        The import's metrics.

    Example:
        >>> import numpy as np
        >>> from hwflow.flow import Run, import_file
        >>> np.save("fourier.npy", np.fft.fft(np.eye(4), norm="ortho"))
        >>> metrics = import_file("fourier.npy", "runs/fourier")
        >>> Run("runs/fourier").design().circuits[0].wires
        4
    """
    from hwflow.flow.steps.import_design import implied_settings

    overrides = list(overrides)
    overrides += implied_settings(Path(file), overrides)
    inputs = Inputs(Run(run), make_flow({"name": "imported"}, overrides, "--set"))
    _check(inputs)
    with inputs.run.locked():
        _claim(inputs)
        if inputs.run.record("train"):
            raise InputError(f"{run} holds a trained network. Import into another with -o.")
        metrics = execute(inputs, "import", file=Path(file))
        if inputs.flow.imported and inputs.flow.compile:
            # Drawn as it stands, the devices' uneven losses would change the model's weights.
            bring_up_to_date(inputs, "compile")
        return metrics


def lenders_of(paths: Iterable[str | Path]) -> tuple[Run, ...]:
    lenders = tuple(map(Run, [paths] if isinstance(paths, str | Path) else paths))
    for lender in lenders:
        if not (lender.path / "flow.yaml").is_file():
            raise InputError(f"{lender.path} is not a run, so there is nothing in it to reuse.")
    return lenders


def _other_pdk(inputs: Inputs, stored: Flow) -> str:
    """How the PDK in use differs from the one that the run's files were drawn in, if it does."""
    if inputs.flow.pdk != stored.pdk:
        return f"the run's own PDK is {stored.pdk}"
    if inputs.flow.package != stored.package:
        return f"the run's own package is {stored.package or 'none'}"
    changes = template_changes(inputs, "export-gds")
    return changes and f"export-gds ran before {changes}"


def _check(inputs: Inputs) -> None:
    """Find what is wrong with the templates and paths before any work starts."""
    problems: list[str] = []
    for key in TEMPLATES:
        try:
            getattr(inputs, key)
        except InputError as error:
            # A PDK cannot be put in a package that is at fault, which has been told already.
            if not any(problem.endswith(str(error)) for problem in problems):
                problems.append(f"{key}: {error}")
    if problems:
        raise InputError("\n".join(problems))
    source = Path(inputs.flow.data.source)
    if source.is_absolute() and inputs.run.path.resolve().is_relative_to(source):
        raise InputError(
            f"{inputs.run.path} lies inside data.source, where its pictures would be taken for a "
            "class. Pick another place with -o."
        )
    if inputs.flow.model.has_masks:
        check_makeable(inputs.flow.model.optics, inputs.flow.quantize, inputs.process)


def _claim(inputs: Inputs) -> None:
    run, name = inputs.run, inputs.flow.name
    if run.metrics():
        if (held := run.flow().name) != name:
            raise InputError(
                f"{run.path} is a run of '{held}', not of '{name}'. Pick another with -o."
            )
        return
    visible = [path for path in run.path.iterdir() if not path.name.startswith(".")]
    if visible and not (run.path / ".unfinished").exists():
        raise InputError(f"{run.path} holds other files ({visible[0].name}). Pick another with -o.")
    (run.path / ".unfinished").mkdir(exist_ok=True)
    adopt(inputs)
