"""Prune the design's phases, by CHAMP or to a budget, or grow new meshes, until the chip fits."""

from hwflow.chip import footprint, package_limits
from hwflow.chip.built import drawn_circuits
from hwflow.config.convolution import NOT_PRUNABLE
from hwflow.config.pdk import Pdk
from hwflow.config.training import Champ, Prune
from hwflow.design.network import Design
from hwflow.design.passes import compile_design
from hwflow.errors import InputError
from hwflow.flow.declarations import PruneContext
from hwflow.flow.results import Accuracies, Imported, Pruned, Sparsity
from hwflow.flow.tables import write_table
from hwflow.training.growth.search import grow
from hwflow.training.growth.start import suggest_growth
from hwflow.training.pruning.baseline import prune_weights
from hwflow.training.pruning.budget import to_budget
from hwflow.training.pruning.candidate import Candidate, Pruner
from hwflow.training.pruning.census import census
from hwflow.training.pruning.champ import champ
from hwflow.training.pruning.fitting import Excess, Slot, to_slot
from hwflow.training.pruning.relearning import relearnt
from hwflow.verify.budget import layout_usage


def run(context: PruneContext) -> Pruned:
    if (stack := context.design.free_space) and stack.optics.convolution:
        raise InputError(f"prune: {NOT_PRUNABLE}.")
    settings, setup = context.settings or Prune(), context.setup
    pruner = Pruner(setup, settings)
    unpruned = pruner.start(context.design)
    source = context.designs[-1].result
    is_decomposed = isinstance(source, Imported) and source.perceptron is not None
    chosen, method = _search(pruner, unpruned, context.pdk, is_decomposed)
    design = setup.with_typical_values(chosen.design)
    if settings.remove_ps:
        design = _without_pruned_heaters(design)
    context.save(design)
    # The test accuracy is taken here, after every choice has been made.
    accuracies = {each: Accuracies(**setup.accuracies(each.design)) for each in pruner.tried}
    write_table(
        context.folder / "curve.csv",
        [
            {"stage": c.stage, "alpha": c.alpha, "chosen": c is chosen}
            | accuracies[c].metrics()
            | _sparsity(context, c.design).metrics()
            for c in accuracies
        ],
    )
    if design.layers:
        baseline = [
            prune_weights(unpruned.design, setup, settings, s) for s in settings.weight_baseline
        ]
        write_table(context.folder / "baseline.csv", baseline)
    return Pruned(
        accuracies=accuracies[chosen],
        left=_sparsity(context, design),
        method=method,
        removed=settings.remove_ps or bool(settings.growth),
        phase_shifters_total=chosen.census.shifters_total,
        pixels_total=chosen.census.pixels_total,
        unpruned_test_accuracy=accuracies[unpruned].test_accuracy,
    )


def _search(
    pruner: Pruner, unpruned: Candidate, pdk: Pdk, is_decomposed: bool
) -> tuple[Candidate, str]:
    """The design that is kept, and the name of the method."""
    settings, per_pi_mw = pruner.settings, pdk.heater.power_per_pi_mw
    if settings.growth:
        return grow(pruner, unpruned.design, _slot(pdk, settings), per_pi_mw), "growth"
    # Heaters that stay on the chip take the same room whether they are pruned or not.
    must_fit = bool(unpruned.design.layers and settings.remove_ps and _needs_layout(pdk, settings))
    uses_champ = not settings.budget and (not must_fit or settings.champ != Champ())
    if is_decomposed and (
        settings.budget or uses_champ or _slot(pdk, settings).excess(unpruned.design).told
    ):
        unpruned = relearnt(pruner, unpruned)
    if settings.budget:
        chosen = to_budget(pruner, unpruned, settings.budget, per_pi_mw)
    else:
        chosen = champ(pruner, unpruned) if uses_champ else unpruned
    if must_fit:
        chosen = to_slot(pruner, chosen, _slot(pdk, settings), per_pi_mw)
    if not uses_champ:
        suggest_growth(unpruned, chosen)
    return chosen, "champ" if uses_champ else "budget"


def _needs_layout(pdk: Pdk, settings: Prune) -> bool:
    return bool(pdk.package or settings.layout_limits)


def _slot(pdk: Pdk, settings: Prune) -> Slot:
    def excess(design: Design) -> Excess:
        if not _needs_layout(pdk, settings):
            return Excess()
        compact = design if settings.growth else compile_design(_without_pruned_heaters(design))
        chip = footprint(drawn_circuits(compact), pdk, match_outputs=design.keeps_output_phases)
        taken = layout_usage(chip)
        # A limit of zero is one that the first whole thing passes.
        shares = {key: taken[key] / (limit or 0.5) for key, limit in settings.layout_limits.items()}
        return Excess(shares, chip.problems if pdk.package else ())

    if pdk.package is None:
        return Slot("prune.budget", excess)
    limits = package_limits(pdk)
    return Slot(pdk.package.name, excess, limits.heaters, limits.gratings_per_side)


def _without_pruned_heaters(design: Design) -> Design:
    return design.with_circuits(c.without_unpowered_heaters() for c in design.circuits)


def _power_per_pi_mw(context: PruneContext) -> float:
    return context.pdk.heater.power_per_pi_mw


def _sparsity(context: PruneContext, design: Design) -> Sparsity:
    counts = census(design)
    return Sparsity(
        sparsity=counts.sparsity,
        phase_shifters_active=counts.shifters,
        attenuators_active=counts.attenuators,
        inputs_active=counts.inputs,
        pixels_active=counts.pixels,
        static_power_mw=design.static_power_mw(_power_per_pi_mw(context)),
    )
