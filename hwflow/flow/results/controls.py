"""The result of the step that compares a design with electronics alone."""

from dataclasses import dataclass

from hwflow.flow.metrics import Result
from hwflow.flow.results.studies import Benched


@dataclass(frozen=True)
class Control:
    description: str
    validation: float | None
    test: float
    weights: int | None


@dataclass(frozen=True, kw_only=True)
class Controlled(Result):
    """Each accuracy is the figure of merit that `scored_by` names.

    A control that does not fit the design is left out.
    """

    step = "controls"

    scored_by: str = "accuracy"
    design_accuracy: float
    """On the test set, as is `sampling_error`, its standard error."""
    sampling_error: float
    test_samples: int
    electronic_weights: int
    linear_validation_accuracy: float | None = None
    linear_test_accuracy: float | None = None
    linear_weights: int | None = None
    no_optics_validation_accuracy: float | None = None
    no_optics_test_accuracy: float | None = None
    no_optics_weights: int | None = None
    untrained_optics_validation_accuracy: float | None = None
    untrained_optics_test_accuracy: float | None = None
    untrained_optics_weights: int | None = None

    @property
    def is_classifier(self) -> bool:
        return self.scored_by.endswith("accuracy")

    @property
    def controls(self) -> list[Control]:
        regression = "Logistic" if self.is_classifier else "Linear"
        descriptions = {
            "linear": f"{regression} regression on the raw samples",
            "no_optics": "A linear layer with the optics taken out",
            "untrained_optics": "The same electronics behind untrained optics",
        }
        return [
            Control(
                description,
                getattr(self, f"{name}_validation_accuracy"),
                test,
                getattr(self, f"{name}_weights"),
            )
            for name, description in descriptions.items()
            if (test := getattr(self, f"{name}_test_accuracy")) is not None
        ]

    def shown(self, score: float) -> str:
        return f"{score:.2%}" if self.is_classifier else f"{score:.4f}"

    def warning(self, benched: Benched | None) -> str:
        """What to say first, if the design is not clearly ahead of every control.

        The design is taken after bring-up, where that gave the same kind of figure.
        """
        score, whose = self.design_accuracy, "the design's {}"
        name = "bench_balanced_accuracy" if "balanced" in self.scored_by else "bench_accuracy"
        if (on_bench := getattr(benched, name, None)) is not None:
            score, whose = on_bench, "the design's {} on the bench"
        best = max(self.controls, key=lambda control: control.test, default=None)
        if best is None or score - best.test > self.sampling_error:
            return ""
        verdict = "A control wins" if best.test > score else "A control does as well"
        return (
            f"{verdict}. {best.description} scores {self.shown(best.test)}, against "
            f"{whose.format(self.shown(score))}. The test set's sampling error is "
            f"±{self.shown(self.sampling_error)}."
        )
