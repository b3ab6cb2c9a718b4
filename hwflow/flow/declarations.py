"""What each step may read. This is also all that it depends on: nothing else lists that."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from hwflow.config.bench import BenchSettings
from hwflow.config.controls import Controls
from hwflow.config.data import Data
from hwflow.config.flow import Export, Flow, Model
from hwflow.config.imported import ImportedModel
from hwflow.config.instruments import Camera, Display, Source
from hwflow.config.optics import MaskExport, Quantize
from hwflow.config.pdk import Pdk
from hwflow.config.process import Process
from hwflow.config.system import System
from hwflow.config.training import Budget, Calibrate, Compile, Prune, Robustness, Train
from hwflow.design.network import Design
from hwflow.flow import results
from hwflow.flow.context import Context, DataContext, DesignContext, TuningContext
from hwflow.flow.driver import Driver
from hwflow.flow.metrics import Result
from hwflow.flow.needs import Earlier, Inherited, Later, OutOfDate, Setting, Shown, declared
from hwflow.flow.outcome import Outcome

if TYPE_CHECKING:
    from hwflow.data import Dataset
    from hwflow.lab.job import Job, TrainingJob
    from hwflow.lab.notebook import Notebook
    from hwflow.training.setup import TrainingSetup


class StartContext(TuningContext):
    """For the steps that start a run."""

    data = Setting[Data]("data")
    model = Setting[Model]("model")
    process = Setting[Process]("process")

    @cached_property
    def dataset(self) -> "Dataset":
        """Whatever data the flow names. Later steps are held to this."""
        return self._inputs.dataset


class ImportContext(StartContext):
    settings = Setting[ImportedModel | None]("imported")
    epochs = Setting[int | None]("train.epochs")

    @cached_property
    def setup(self) -> "TrainingSetup":
        """With no teacher, as the run may still hold the scores of an earlier import."""
        return self._untaught_setup()

    def save(self, design: Design) -> None:
        """With no data, there is nothing for its encoders to know of."""
        (TuningContext.save if self.settings else Context.save)(self, design)

    def _train_settings(self) -> Train:
        return super()._train_settings().model_copy(update={"epochs": self.epochs})


class TrainContext(StartContext):
    settings = Setting[Train]("train")

    def _train_settings(self) -> Train:
        return self.settings


class PruneContext(TuningContext):
    settings = Setting[Prune | None]("prune")
    pdk = Setting[Pdk]("pdk")


class QuantizeContext(TuningContext):
    settings = Setting[Quantize | None]("quantize")
    process = Setting[Process]("process")


class ChipTuningContext(TuningContext):
    """For the steps that train against the losses and errors of the design's own layout."""

    pdk = Setting[Pdk]("pdk")
    core_only = Setting[bool]("export.core_only")


class CompileContext(ChipTuningContext):
    settings = Setting[Compile | None]("compile")
    budget_mw = Setting[float | None]("prune.budget.power_mw")
    pruned = Earlier(results.Pruned)


class ControlsContext(TuningContext):
    settings = Setting[Controls | None]("controls")
    model = Inherited[Model]("model")
    process = Inherited[Process]("process")
    trained = Earlier(results.Trained)


class ExportGdsContext(DesignContext):
    export = Setting[Export]("export")
    masks = Setting[MaskExport]("masks")
    pdk = Setting[Pdk]("pdk")
    process = Setting[Process]("process")


class ExportMasksContext(DesignContext):
    masks = Setting[MaskExport]("masks")
    process = Setting[Process]("process")


class LitContext(DataContext):
    """For the steps that light the masks with a real source, and read them with a real camera."""

    camera = Setting[Camera | None]("model.optics.camera")
    source = Setting[Source]("model.optics.source")
    process = Setting[Process]("process")


class VerifyContext(LitContext):
    readback_oversample = Setting[int]("masks.readback_oversample")
    budget = Setting[Budget | None]("prune.budget")
    core_only = Setting[bool]("export.core_only")
    pdk = Setting[Pdk]("pdk")
    imported = Earlier(results.Imported)
    pruned = Earlier(results.Pruned)
    exported_gds = Earlier(results.ExportedGds)
    exported_masks = Earlier(results.ExportedMasks)
    calibrated = Later(results.Calibrated)


class RobustnessContext(ChipTuningContext, LitContext):
    settings = Setting[Robustness | None]("robustness")
    pruned = Earlier(results.Pruned)
    compiled = Earlier(results.Compiled)


class MadeChipContext(DesignContext):
    """For the steps that drive the exported chip, within its limits."""

    pdk = Setting[Pdk]("pdk")
    budget_mw = Setting[float | None]("prune.budget.power_mw")
    max_power_mw = Setting[float | None]("bench.max_power_mw")
    exported_gds = Earlier(results.ExportedGds)

    @property
    def notebook(self) -> "Notebook":
        """Where a real chip's readings go. They outlive the step, which may be run again."""
        from hwflow.lab.notebook import Notebook

        return Notebook(self._inputs.run.path)

    def job(self) -> "Job":
        from hwflow.lab.job import Job

        return Job(self.exported_gds.folder, self.pdk, self._bench_settings(), self.budget_mw)

    def training_job(
        self, retraining: Calibrate, setup: Callable[[], "TrainingSetup"]
    ) -> "TrainingJob":
        from hwflow.lab.job import TrainingJob

        return TrainingJob(
            **vars(self.job()), retraining=retraining, load_setup=setup, matrix=self.matrix
        )

    def _bench_settings(self) -> BenchSettings:
        return BenchSettings(max_power_mw=self.max_power_mw)


class BenchContext(ChipTuningContext, MadeChipContext, LitContext):
    exported_masks = Earlier(results.ExportedMasks)
    settings = Setting[BenchSettings | None]("bench")
    calibrate = Setting[Calibrate]("calibrate")

    @property
    def driver(self) -> Driver | None:
        """This command's alone, so that no later one drives instruments unasked."""
        return self._inputs.driver

    def _bench_settings(self) -> BenchSettings:
        return self.settings or BenchSettings()


class ProbeContext(DataContext, MadeChipContext):
    frames = Setting[int | None]("bench.masks.frames")
    display = Setting[Display]("display")
    rows = Setting[int | None]("bench.probing_readings")

    def _bench_settings(self) -> BenchSettings:
        return BenchSettings(probing_readings=self.rows, max_power_mw=self.max_power_mw)


class CalibrateContext(ChipTuningContext, MadeChipContext):
    settings = Setting[Calibrate]("calibrate")
    probed = Earlier(results.Probed)


class ReportPowerContext(DesignContext):
    system = Setting[System]("system")
    pdk = Setting[Pdk]("pdk")
    core_only = Setting[bool]("export.core_only")
    pruned = Earlier(results.Pruned)
    compiled = Earlier(results.Compiled)


class ReportContext(DataContext):
    flow = Shown[Flow]("")
    pdk = Shown[Pdk]("pdk")
    process = Shown[Process]("process")
    out_of_date = OutOfDate()
    imported = Earlier(results.Imported)
    trained = Earlier(results.Trained)
    pruned = Earlier(results.Pruned)
    quantized = Earlier(results.Quantized)
    compiled = Earlier(results.Compiled)
    controlled = Earlier(results.Controlled)
    exported_gds = Earlier(results.ExportedGds)
    exported_masks = Earlier(results.ExportedMasks)
    verified = Earlier(results.Verified)
    trials = Earlier(results.Trials)
    benched = Earlier(results.Benched)
    probed = Earlier(results.Probed)
    calibrated = Earlier(results.Calibrated)
    power = Earlier(results.PowerReport)

    @property
    def outcomes(self) -> list[Outcome[Result]]:
        """All of the above that have run."""
        every = [self._inputs.run.outcome(need.kind) for need in declared(type(self), Earlier)]
        return [outcome for outcome in every if outcome]
