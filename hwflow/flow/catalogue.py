"""The steps in order. What each depends on is derived from its declaration."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from hwflow.config.flow import Flow
from hwflow.config.process import is_modulator
from hwflow.config.schema import did_you_mean
from hwflow.errors import InputError
from hwflow.flow import declarations, results
from hwflow.flow.context import Context, DataContext, DesignContext, TuningContext
from hwflow.flow.metrics import Result
from hwflow.flow.needs import Earlier, Inherited, Setting, declared

if TYPE_CHECKING:
    from hwflow.flow.inputs import Inputs


@dataclass(frozen=True)
class Step:
    context: type[Context]
    result: type[Result]
    revision: int
    """Raised whenever the same settings and inputs would give other files or figures. Results of
    another revision are out of date."""

    @property
    def name(self) -> str:
        return self.result.step

    @property
    def makes_design(self) -> bool:
        return issubclass(self.result, results.DesignResult)

    @property
    def uses_data(self) -> bool:
        return issubclass(self.context, DataContext)

    @property
    def trains(self) -> bool:
        return issubclass(self.context, TuningContext)

    @cached_property
    def settings(self) -> list[Setting[object]]:
        return declared(self.context, Setting)

    @cached_property
    def reads(self) -> list[str]:
        """The earlier steps whose results it reads, in order."""
        named = {need.kind.step for need in declared(self.context, Earlier)}
        reads_designs = issubclass(self.context, DesignContext)
        return [
            step.name
            for step in before(self.name)
            if step.name in named or (reads_designs and step.makes_design)
        ]

    def run(self, inputs: "Inputs", folder: Path, checkpoints: Path, **files: Path) -> Result:
        """Its module is imported only now, so that no command pays for another's libraries."""
        module = "import_design" if self.name == "import" else self.name.replace("-", "_")
        context = self.context(inputs, self.name, folder, checkpoints)
        return import_module(f"hwflow.flow.steps.{module}").run(context, **files)

    def depends_on(self, key: str) -> bool:
        """Whether its results go out of date when the setting at a dotted key changes."""
        return any(setting.covers(key) for setting in self.settings)

    def obeys(self, key: str) -> bool:
        """Whether it acts on that setting, and does not only follow or show it."""
        return any(own.covers(key) and not isinstance(own, Inherited) for own in self.settings)

    def among(self, digests: dict[str, str]) -> dict[str, str]:
        """The digests of the results that this step reads."""
        return {name: digests[name] for name in self.reads if name in digests}


STEPS = {
    step.name: step
    for step in (
        Step(declarations.ImportContext, results.Imported, revision=2),
        Step(declarations.TrainContext, results.Trained, revision=2),
        Step(declarations.PruneContext, results.Pruned, revision=2),
        Step(declarations.QuantizeContext, results.Quantized, revision=2),
        Step(declarations.CompileContext, results.Compiled, revision=2),
        Step(declarations.ExportGdsContext, results.ExportedGds, revision=2),
        Step(declarations.ExportMasksContext, results.ExportedMasks, revision=2),
        Step(declarations.VerifyContext, results.Verified, revision=2),
        Step(declarations.RobustnessContext, results.Trials, revision=2),
        Step(declarations.BenchContext, results.Benched, revision=2),
        Step(declarations.ProbeContext, results.Probed, revision=2),
        Step(declarations.CalibrateContext, results.Calibrated, revision=2),
        Step(declarations.ReportPowerContext, results.PowerReport, revision=2),
        Step(declarations.ControlsContext, results.Controlled, revision=2),
        Step(declarations.ReportContext, results.Reported, revision=2),
    )
}


def before(name: str) -> list[Step]:
    """The steps that come earlier than `name`."""
    return list(STEPS.values())[: list(STEPS).index(name)]


def asked_for(flow: Flow, until: str | None = None) -> list[str]:
    """The steps of `hwflow run`, or those of them that come no later than `until`."""
    wanted = {
        "import": flow.imported,
        "train": not flow.imported,
        "prune": flow.prune,
        "quantize": flow.quantize,
        "compile": flow.compile,
        "export-gds": flow.model.has_mesh or (flow.quantize and not is_modulator(flow.process)),
        "export-masks": flow.model.has_masks,
        "verify": True,
        "robustness": flow.robustness,
        "bench": flow.bench and not flow.export.core_only,
        "report-power": flow.model.has_mesh,
        "controls": flow.controls,
        "report": True,
    }
    if until is not None and until not in wanted:
        raise InputError(f"A flow has no step '{until}'. {did_you_mean(until, list(wanted))}")
    names = list(wanted)[: list(wanted).index(until) + 1] if until else list(wanted)
    if until == "controls":
        # They need only a design, so a machine that trains can make them without any layout.
        names = [name for name in names if STEPS[name].makes_design or name == until]
    return [name for name in names if wanted[name]]
