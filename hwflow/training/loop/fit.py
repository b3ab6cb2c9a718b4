"""The one training loop: for every kind of model, the teacher, and all fine-tuning."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hwflow.errors import HwflowError
from hwflow.nn.devices import has_triton
from hwflow.nn.phases import Phases, phase_groups
from hwflow.nn.trainable import AS_DESIGNED, HardwareErrors, Trainable
from hwflow.training.loop.adam import Adam
from hwflow.training.loop.beta_lasso import BetaLasso
from hwflow.training.loop.checkpoint import State
from hwflow.training.loop.progress import progress_bar
from hwflow.training.loop.replay import Replay
from hwflow.training.setup import TrainingSetup

log = logging.getLogger(__name__)
CHECKPOINT_INTERVAL_S = 1.0
# Under a power cap the L1 weight moves by this factor a step, up or down.
_L1_STEP = 1.01
_L1_FLOOR = 1e-7
# The best of many epochs on fewer validation samples than this is only the luckiest.
_FEW_VALIDATION_SAMPLES = 100


@dataclass(frozen=True)
class Disturbance:
    """The errors that a model is trained or tried under."""

    draw: Callable[[np.random.Generator], HardwareErrors]
    """Those of one batch or trial."""
    steady: Callable[[], HardwareErrors] = HardwareErrors
    """Those that are in every draw, and in validation too."""


@dataclass(frozen=True)
class Recipe:
    epochs: int
    learning_rate: float
    l1: float = 0.0
    beta_lasso: bool = False
    power_cap_rad: float | None = None
    """The most that the heaters' phases may sum to."""
    keep_best: bool = True
    """End at the epoch with the best merit (the start counts), or else the last."""


@dataclass(frozen=True)
class Outcome:
    merit: float
    """The objective's figure of merit on validation data, for the model as it was left."""
    history: list[dict[str, float]]
    sensitivity: dict[Tensor, Tensor]
    """The root mean square of each parameter's recent gradients, where Adam trained it."""


def fit(
    model: Trainable,
    setup: TrainingSetup,
    recipe: Recipe,
    label: str,
    disturb: Disturbance | None = None,
) -> Outcome:
    """Train `model` in place. Each epoch is seeded on its own, so resuming changes nothing."""
    number = next(setup.fits)
    trainer = _Trainer(model, setup, recipe, disturb)
    state, step = trainer.state, Replay(trainer.step) if trainer.is_replayable() else trainer.step
    checkpoint = setup.checkpoints and setup.checkpoints / f"{number}.safetensors"
    if checkpoint and checkpoint.exists():
        state.load(checkpoint)
        log.info("%s: resuming after epoch %d", label, len(state.history))
    elif not recipe.epochs or trainer.keeps_best:
        trainer.validate(is_candidate=True)
    saved_at, epochs = time.monotonic(), range(len(state.history), recipe.epochs)
    tells_epochs_apart = len(setup.dataset.validation) >= _FEW_VALIDATION_SAMPLES
    with progress_bar(label, len(epochs) * setup.batches) as advance:
        for epoch in epochs:
            rng = np.random.default_rng([setup.seed, number, epoch])
            loss = trainer.run_epoch(epoch, rng, step, advance)
            figures = trainer.validate(tells_epochs_apart or epoch == epochs[-1])
            row = {"epoch": epoch + 1, "loss": loss} | figures
            state.history.append(row)
            told = ", ".join(f"{key.replace('_', ' ')} {value:.5g}" for key, value in row.items())
            log.debug("%s: %s", label, told)
            is_due = time.monotonic() - saved_at >= CHECKPOINT_INTERVAL_S
            if checkpoint and is_due and setup.ranks.rank == 0:
                state.save(checkpoint)
                saved_at = time.monotonic()
    if state.best:
        model.load_state_dict(state.best)
    moments = state.optimizers[0].state
    sensitivity = {weight: moment["exp_avg_sq"].sqrt() for weight, moment in moments.items()}
    return Outcome(state.best_merit, state.history, sensitivity)


class _Trainer:
    def __init__(
        self, model: Trainable, setup: TrainingSetup, recipe: Recipe, disturb: Disturbance | None
    ) -> None:
        self.model, self.setup, self.recipe, self.disturb = model, setup, recipe, disturb
        self.groups = phase_groups(model)
        self.weights: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
        self.heated = [group for group in self.groups if group.is_heated]
        self.state = State(model, _optimizers(model, self.groups, setup, recipe), l1=recipe.l1)
        # Validation sees no drawn errors, so it would favour an epoch that tolerates none.
        self.keeps_best = recipe.keep_best and not (disturb or model.draws_errors)
        self.loss_sum = torch.zeros((), device=setup.device)
        self.is_half = setup.device.type == "cuda" and setup.settings.half_precision

    def run_epoch(
        self,
        epoch: int,
        rng: np.random.Generator,
        step: Callable[..., None],
        advance: Callable[[], None],
    ) -> float:
        """Return the mean loss."""
        torch.manual_seed(int(rng.integers(2**63)))
        self.model.train()
        self.loss_sum.zero_()
        done = (epoch + np.arange(self.setup.batches) / self.setup.batches) / self.recipe.epochs
        rate_shares = self.loss_sum.new_tensor((1 + np.cos(np.pi * done)) / 2)
        for batch, rate_share in zip(self.setup.epoch_batches(rng), rate_shares, strict=True):
            drawn = [self.disturb.draw(rng)] if self.disturb else []
            step(batch, self.setup.training_batch(self.model, batch), rate_share, *drawn)
            advance()
        if not (self.setup.ranks.sum(self.loss_sum).isfinite() and self.model.is_sound()):
            raise HwflowError(
                f"The loss diverged in epoch {epoch + 1}. Lower this step's learning_rate, "
                "or train.electronics_learning_rate."
            )
        return float(self.loss_sum) / self.setup.batches

    @torch.no_grad()
    def validate(self, is_candidate: bool) -> dict[str, float]:
        """The figures on validation data. A candidate that is the best so far is remembered."""
        cap_rad, state = self.recipe.power_cap_rad, self.state
        if cap_rad is not None and (total_rad := self._heater_sum_rad()) > cap_rad:
            for group in self.heated:
                group.value.mul_(cap_rad / total_rad * (1 - 1e-5))
        errors = self.disturb.steady() if self.disturb else AS_DESIGNED
        figures = self.setup.figures(self.model, self.setup.dataset.validation, errors)
        merit = figures[self.setup.objective.merit_name]
        if not self.keeps_best:
            state.best_merit = merit
        elif is_candidate and merit >= state.best_merit:
            state.best_merit = merit
            state.best = {name: value.clone() for name, value in self.model.state_dict().items()}
        return {f"validation_{name}": value for name, value in figures.items()}

    def is_replayable(self) -> bool:
        """Whether a step stays on one GPU, with nothing drawn or decided on the CPU."""
        is_alone = self.setup.device.type == "cuda" and self.setup.ranks.count == 1 and has_triton()
        on_cpu = self.disturb or self.recipe.power_cap_rad is not None
        return is_alone and self.model.stays_on_device and not on_cpu

    def step(
        self,
        batch: Tensor,
        encoded: Tensor,
        rate_share: Tensor,
        errors: HardwareErrors = AS_DESIGNED,
    ) -> None:
        """One update, from the gradient of the whole batch over all ranks."""
        ranks, size = self.setup.ranks, self.model.samples_at_once
        for weight in self.weights:
            weight.grad = None
        parts = zip(*(ranks.mine(each).split(size) for each in (batch, encoded)), strict=True)
        for indices, part in parts:
            if len(indices):
                with torch.autocast("cuda", torch.bfloat16, self.is_half, cache_enabled=False):
                    outputs = self.model.respond(part, errors)
                loss = self.setup.objective.loss(outputs, indices) / len(batch)
                if (penalty := self.model.penalty) is not None:
                    loss = loss + penalty * (len(indices) / len(batch))
                loss.backward()
                self.loss_sum += loss.detach()
        ranks.sum_gradients(self.weights)
        self._update(rate_share)

    @torch.no_grad()
    def _update(self, rate_share: Tensor) -> None:
        recipe, state = self.recipe, self.state
        if recipe.power_cap_rad is not None:
            is_over = self._heater_sum_rad() > recipe.power_cap_rad
            moved = max(state.l1, _L1_FLOOR) * _L1_STEP if is_over else state.l1 / _L1_STEP
            state.l1 = min(max(moved, recipe.l1), 1.0)
        for group in self.groups:
            l1 = state.l1 if group.is_heated else recipe.l1 * (group.role in ("pixel", "tap"))
            if l1 and not recipe.beta_lasso and group.value.grad is not None:
                # A heater at zero is still pushed down, or noise would lift it again.
                group.value.grad.add_(1.0 if group.is_heated else group.value.sign(), alpha=l1)
        for optimizer in state.optimizers:
            for settings in optimizer.param_groups:
                peak = settings.setdefault("peak_lr", settings["lr"])
                settings["lr"] = peak * rate_share
            optimizer.step()
        for group in self.groups:
            group.project()

    def _heater_sum_rad(self) -> float:
        return float(sum(group.value.sum() for group in self.heated))


def _optimizers(
    model: Trainable, groups: list[Phases], setup: TrainingSetup, recipe: Recipe
) -> list[Adam | BetaLasso]:
    """Adam comes first. β-Lasso, where asked for, takes the phases from it."""
    settings, phases = setup.settings, [group.value for group in groups]
    taken = set(phases)
    electronics = [p for p in model.parameters() if p.requires_grad and p not in taken]
    for_adam = [
        {"params": electronics, "lr": settings.electronics_learning_rate},
        {"params": [] if recipe.beta_lasso else phases, "lr": recipe.learning_rate},
    ]
    adam = Adam(for_adam)
    if not (recipe.beta_lasso and phases):
        return [adam]
    return [
        adam,
        BetaLasso(phases, recipe.learning_rate, recipe.l1, settings.beta, settings.momentum),
    ]
