"""A flow with the files that it names. Each is loaded when first used."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hwflow.config.flow import Flow
from hwflow.config.package import Package, in_package, load_package
from hwflow.config.pdk import Pdk, load_pdk, with_foundry_cells_if_installed
from hwflow.config.process import Process, load_process
from hwflow.config.records import trained_on
from hwflow.config.schema import Template
from hwflow.flow.directory import Run
from hwflow.flow.driver import Driver

if TYPE_CHECKING:
    from hwflow.data import Dataset

TEMPLATES = ("package", "pdk", "process")


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the steps of one command share. A step sees only the parts that it declares."""

    run: Run
    flow: Flow
    kept: Flow | None = None
    """The flow that the run keeps, where a setting of `flow` holds for this command alone."""
    lenders: tuple[Run, ...] = ()
    """Other runs, whose results are copied where they are the ones that a step would make."""
    driver: Driver | None = None
    """The instruments that `bench` drives in place of simulated chips."""

    @cached_property
    def as_kept(self) -> "Inputs":
        """The inputs that the next command will start from."""
        return replace(self, flow=self.kept) if self.kept and self.kept != self.flow else self

    @cached_property
    def pdk(self) -> Pdk:
        """In its package, if the flow names one."""
        return in_package(self._bare_pdk, self.package) if self.package else self._bare_pdk

    @cached_property
    def package(self) -> Package | None:
        return load_package(self._template("package")) if self.flow.package else None

    @property
    def templates(self) -> dict[str, Template | None]:
        """Each as its own file has it."""
        return {"package": self.package, "pdk": self._bare_pdk, "process": self.process}

    @cached_property
    def _bare_pdk(self) -> Pdk:
        pdk = load_pdk(self._template("pdk"))
        return with_foundry_cells_if_installed(pdk) if self.flow.prefer_foundry_cells else pdk

    @cached_property
    def process(self) -> Process:
        return load_process(self._template("process"))

    @cached_property
    def dataset(self) -> "Dataset":
        from hwflow.data import load_dataset

        # The split does not follow the flow's seed: a step with another seed would validate on
        # samples that the network was trained on.
        return load_dataset(self.flow.data, seed=0)

    @property
    def trained_on(self) -> str | None:
        """The fingerprint of the data that the run was trained on or imported with, if any."""
        return trained_on(self.run.path)

    def trained_dataset(self) -> "Dataset":
        """The data that the flow names, which is refused unless the run was trained on it."""
        from hwflow.data.recorded import as_recorded

        return as_recorded(self.dataset, self.flow.data, self.trained_on, self.run.path)

    def setting(self, key: str) -> Any:
        """The value or section at a dotted key, or None if a section above it is null."""
        names = key.split(".") if key else []
        value: Any = self if names and names[0] in TEMPLATES else self.flow
        for name in names:
            value = None if value is None else getattr(value, name)
        return value

    def _template(self, key: str) -> str | Path:
        """The file that the flow names or, in a run moved away from that file, the run's copy."""
        named, copy = getattr(self.flow, key), self.run.path / f"{key}.yaml"
        is_gone = Path(named).is_absolute() and not Path(named).exists()
        is_the_runs_own = is_gone and copy.exists() and getattr(self.run.flow(), key) == named
        return copy if is_the_runs_own else named
