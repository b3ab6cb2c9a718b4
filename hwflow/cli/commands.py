"""The commands. Each turns its arguments into one call to `hwflow.flow`."""

import atexit
import functools
import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from hwflow.cli import display
from hwflow.cli.device_display import show_devices
from hwflow.cli.output import report_on
from hwflow.cli.power_display import show_power
from hwflow.cli.sweep_display import show_sweep
from hwflow.errors import HwflowError, InputError

Metrics = dict[str, Any]
Settings = tuple[str, ...]
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _run_folder(context: click.Context, parameter: click.Parameter, path: Path) -> Path:
    """A flow's name is often given where its run is meant."""
    if not path.is_dir():
        raise click.BadParameter(
            f"{path} is not a run directory. hwflow run FLOW makes one, in runs/<flow name>."
        )
    return path


_RUN = click.argument("run", type=click.Path(path_type=Path), callback=_run_folder)
_PDK = click.option("--pdk", metavar="NAME|FILE", help="Use this PDK in place of the flow's.")
_PACKAGE = click.option(
    "--package", metavar="NAME|FILE", help="Use this package in place of the flow's."
)
_REUSE = click.option(
    "--reuse",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="RUN",
    help="Copy any step that this other run has already made alike; repeat it for more.",
)
_OUTPUT = functools.partial(
    click.option, "-o", "--output", "run", type=click.Path(file_okay=False), metavar="RUN"
)


class _InFlowOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InFlowOrder, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hwflow")
def main() -> None:
    """From a dataset to verified fabrication files for an optical neural network.

    FLOW is a YAML file or a bundled flow's name (see init). RUN is a run directory.
    """
    # Importing torch makes hundreds of thousands of objects that never die.
    # Python would search them for cycles many times over, and again as it exits.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    """Triton's bindings print a page of leaks unless their objects are collected."""
    if "triton" not in sys.modules:
        gc.freeze()


def _command(
    name: str, show: Callable[[Metrics], None] = display.show
) -> Callable[[Callable[..., Metrics]], click.Command]:
    """Register a command with the options that all share."""

    def register(work: Callable[..., Metrics]) -> click.Command:
        @main.command(name)
        @click.option(
            "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change a setting."
        )
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
        @click.option("-v", "--verbose", is_flag=True, help="Log every epoch.")
        @functools.wraps(work)
        def command(as_json: bool, verbose: bool, **arguments: Any) -> None:
            from hwflow.flow import cluster

            if cluster.is_follower():
                # The first rank meets the same error, and tells it.
                with suppress(HwflowError):
                    cluster.follow()
                return
            with cluster.leading():
                report_on(lambda: work(**arguments), as_json, verbose, show)

        return command

    return register


def _step(run: Path, name: str, settings: Settings, options: Metrics, **files: Path) -> Metrics:
    """Run a step, with each option that was given as one more setting."""
    from hwflow.flow import run_step

    given = [f"{key}={value}" for key, value in options.items() if value is not None]
    return run_step(run, name, [*given, *settings], None, **files)


@_command("run", display.show_headlines)
@click.argument("flow")
@_OUTPUT(help="The run directory.  [default: runs/<flow name>]")
@_REUSE
def run_(flow: str, run: str | None, reuse: tuple[Path, ...], settings: Settings) -> Metrics:
    """Run every step that FLOW asks for, or resume."""
    from hwflow.flow import run_flow

    return run_flow(flow, run, settings, reuse=reuse)


@_command("train")
@click.argument("flow")
@_OUTPUT(help="The run directory.  [default: runs/<flow name>]")
@_REUSE
def train(flow: str, run: str | None, reuse: tuple[Path, ...], settings: Settings) -> Metrics:
    """Train FLOW's model."""
    from hwflow.flow import run_flow

    return run_flow(flow, run, settings, train_only=True, reuse=reuse)["train"]


@_command("prune")
@_RUN
@click.option(
    "--remove-ps/--keep-ps",
    default=None,
    help="Omit pruned heaters, or keep them unpowered.  [default: the flow's prune.remove_ps]",
)
def prune(run: Path, remove_ps: bool | None, settings: Settings) -> Metrics:
    """Prune phases, then compile if the flow does."""
    return _step(run, "prune", settings, {"prune.remove_ps": remove_ps})


@_command("quantize")
@_RUN
@click.option("--levels", type=int, help="Number of height levels.")
def quantize(run: Path, levels: int | None, settings: Settings) -> Metrics:
    """Round the masks to a few heights."""
    even = {"quantize.levels": levels, "quantize.heights_um": "null"} if levels is not None else {}
    return _step(run, "quantize", settings, even)


@_command("compile")
@_RUN
def compile_(run: Path, settings: Settings) -> Metrics:
    """Shrink the meshes and fit them to the PDK."""
    return _step(run, "compile", settings, {})


@_command("export-gds")
@_RUN
@_PDK
@_PACKAGE
@click.option("--core-only", is_flag=True, help="Leave out pads, gratings and the die check.")
def export_gds(
    run: Path, pdk: str | None, package: str | None, core_only: bool, settings: Settings
) -> Metrics:
    """Write the chip, the mask set and the drive table."""
    return _step(
        run,
        "export-gds",
        settings,
        {"pdk": pdk, "package": package, "export.core_only": core_only or None},
    )


@_command("export-masks")
@_RUN
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice(["png", "tiff", "stl", "dxf", "slm"]),
    help="A format to write; repeat it for more.",
)
def export_masks(run: Path, formats: Settings, settings: Settings) -> Metrics:
    """Write the masks for a writer, printer or SLM."""
    return _step(run, "export-masks", settings, {"masks.formats": list(formats) or None})


@_command("verify")
@_RUN
def verify(run: Path, settings: Settings) -> Metrics:
    """Check the written files and classify through them."""
    return _step(run, "verify", settings, {})


@_command("robustness")
@_RUN
def robustness(run: Path, settings: Settings) -> Metrics:
    """Run Monte Carlo trials under fabrication errors."""
    return _step(run, "robustness", settings, {})


@_command("bench")
@_RUN
@click.option("--driver", metavar="MODULE:NAME", help="Bring up a real chip through this bench.")
@click.option("--after-drift", is_flag=True, help="With --driver, start from the stored twin.")
def bench(run: Path, driver: str | None, after_drift: bool, settings: Settings) -> Metrics:
    """Bring up simulated hardware, or a real chip."""
    from hwflow.flow import run_step
    from hwflow.flow.driver import Driver

    if after_drift and driver is None:
        raise InputError("--after-drift is for a real chip, so it needs --driver.")
    return run_step(run, "bench", settings, None if driver is None else Driver(driver, after_drift))


@_command("probe")
@_RUN
def probe(run: Path, settings: Settings) -> Metrics:
    """Write the volts or images that a bring-up needs."""
    return _step(run, "probe", settings, {})


@_command("calibrate")
@_RUN
@click.argument("readings", type=click.Path(exists=True, path_type=Path))
@click.option("--after-drift", is_flag=True, help="READINGS are for the short plan after drift.")
def calibrate(run: Path, readings: Path, after_drift: bool, settings: Settings) -> Metrics:
    """Bring up real hardware from its measurements.

    READINGS is a table of a chip's powers or a camera's frames, taken as hwflow probe asks. For a
    chip, it may be a table of phase offsets instead.
    """
    table = {"drifted" if after_drift else "readings": readings}
    return _step(run, "calibrate", settings, {}, **table)


@main.command("set-matrix")
@_RUN
@click.argument("file", type=_FILE)
@click.option(
    "-o",
    "--output",
    "table",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="TABLE",
    help="The drive table to write.",
)
@click.option(
    "--calibration",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="One chip's result.  [default: the latest in RUN/lab]",
)
@click.option(
    "--least-fidelity",
    type=click.FloatRange(0, 1),
    default=0.95,
    show_default=True,
    help="Refuse a matrix that the chip cannot match this well.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def set_matrix(as_json: bool, **arguments: Any) -> None:
    """Set a calibrated mesh to the matrix in FILE."""
    from hwflow.flow.set_matrix import set_matrix

    report_on(lambda: set_matrix(**arguments), as_json)


@_command("report-power", show_power)
@_RUN
@_PDK
@_PACKAGE
def report_power(run: Path, pdk: str | None, package: str | None, settings: Settings) -> Metrics:
    """Give power, energy, speed and footprint."""
    return _step(run, "report-power", settings, {"pdk": pdk, "package": package})


@_command("controls")
@_RUN
def controls(run: Path, settings: Settings) -> Metrics:
    """Score electronics alone, to compare the design with."""
    return _step(run, "controls", settings, {})


@_command("report")
@_RUN
def report(run: Path, settings: Settings) -> Metrics:
    """Write one HTML page on the whole run."""
    return _step(run, "report", settings, {})


@_command("predict", display.show_predictions)
@_RUN
@click.argument("inputs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--frames", is_flag=True, help="INPUTS are frames of the calibrated camera.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new NPY file for the outputs of a design that gives images or fields.",
)
def predict(
    run: Path, inputs: tuple[Path, ...], frames: bool, output: Path | None, settings: Settings
) -> Metrics:
    """Give the design's answers for new samples.

    An answer is a class, numbers, an image or a field, as the flow's data.target says.
    """
    from hwflow.flow import Run
    from hwflow.flow.predict import predict

    if frames:
        from hwflow.flow.bench_use import predict_frames

        return predict_frames(Run(run), inputs)
    return predict(Run(run), inputs, settings, output)


@_command("patterns")
@_RUN
@click.argument("inputs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="A new folder for the patterns.",
)
def patterns(run: Path, inputs: tuple[Path, ...], output: Path, settings: Settings) -> Metrics:
    """Write images as the masks' display takes them."""
    from hwflow.flow import Run
    from hwflow.flow.bench_use import write_patterns

    return write_patterns(Run(run), inputs, output, settings)


@_command("sweep", show_sweep)
@click.argument("flow")
@click.option(
    "--vary",
    multiple=True,
    metavar="KEY=A,B,...",
    help="The values of a setting; repeat it for more. 'a,b=[1,2],[3,4]' varies keys together.",
)
@click.option("--seeds", type=click.IntRange(1), metavar="N", help="Runs of each point.")
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="The sweep's directory.  [default: sweeps/<flow name>]",
)
@click.option("--until", metavar="STEP", help="Stop each run after this step.")
@click.option("--workers", type=int, metavar="N", help="Runs at once.  [default: one a core]")
@click.option("--in-turn", is_flag=True, help="Try each --vary from the best point so far.")
@click.option("--against", multiple=True, metavar="STEP.METRIC", help="Count this as a cost too.")
@click.option("--no-run", is_flag=True, help="Only write the table and page of the sweep FLOW.")
@_REUSE
def sweep(flow: str, no_run: bool, settings: Settings, **options: Any) -> Metrics:
    """Run FLOW over values and seeds, and compare.

    FLOW may be a sweep's directory, to go on with that sweep.
    """
    from hwflow.sweep import run_sweep, summarise_sweep

    if not no_run:
        return run_sweep(flow, overrides=settings, **options)
    against = options.pop("against")
    if settings or any(options.values()):
        raise InputError("--no-run takes a sweep's directory, and no option but --against.")
    return summarise_sweep(flow, against)


@_command("import")
@click.argument("file", type=_FILE)
@_OUTPUT(required=True, help="The run directory to start.")
def import_(file: Path, run: str, settings: Settings) -> Metrics:
    """Start a run from a matrix, an ONNX model or masks.

    With --set data.source=..., a perceptron or masks are scored on that data, and every later
    command works as it does after train.
    """
    from hwflow.flow import import_file

    return import_file(file, run, settings)


@main.command("devices")
@click.argument("pdk")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def devices(pdk: str, as_json: bool) -> None:
    """Simulate a PDK's devices, and print their models.

    PDK is a YAML file or a bundled template's name. A device is solved once for each geometry,
    which can take minutes, and its model is stored.
    """
    from hwflow.config.pdk import load_pdk
    from hwflow.devices.summary import summarise_devices

    report_on(lambda: summarise_devices(load_pdk(pdk)), as_json, show=show_devices)


@main.command("init")
@click.argument("name", required=False, metavar="[NAME]")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def init(name: str | None, file: Path | None, as_json: bool) -> None:
    """Copy a bundled flow or template, or list them."""
    from hwflow.config.starter import catalogue, write_copy

    report_on(lambda: write_copy(name, file) if name else catalogue(), as_json)
