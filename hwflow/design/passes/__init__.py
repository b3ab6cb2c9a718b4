"""Shrink pruned circuits without changing what their detectors read.

    fold → drop_dead → merge_series → fix_redundant → schedule → route → settle_delays → assemble

Each pass keeps the modulus of every output for every input, in a circuit without losses. Where a
design's outputs are fields, the last layer keeps their phases too.
"""

from dataclasses import replace

import numpy as np

from hwflow.design.circuit import NO_PORT, Circuit
from hwflow.design.network import Design
from hwflow.design.passes.dead import drop_dead
from hwflow.design.passes.delays import settle_delays
from hwflow.design.passes.fold import fold
from hwflow.design.passes.heaters import fix_redundant, merge_series
from hwflow.design.passes.netlist import Netlist, assemble
from hwflow.design.passes.route import route
from hwflow.design.passes.schedule import schedule


def compile_design(design: Design, crossing_phase_rad: float = 0.0) -> Design:
    """Redraw a pruned design in few wires and columns, with the same function and no training.

    Args:
        design: A design whose pruned heaters have been removed.
        crossing_phase_rad: The phase to give each crossing. The layout can make any phase true,
            and zero needs the fewest delays.

    Example:
        >>> from hwflow.design.passes import compile_design
        >>> from hwflow.flow import Run
        >>> smaller = compile_design(Run("runs/wine").design("prune"))  # doctest: +SKIP
    """
    netlists = live_netlists(design)
    return design.with_circuits(
        _lay_out(
            netlist, crossing_phase_rad, design.keeps_output_phases and netlist is netlists[-1]
        )
        for netlist in netlists
    )


def live_netlists(design: Design) -> list[Netlist]:
    """What is left of each layer once all that cannot change the last layer's outputs is gone.

    Only being unseen passes between layers. Being dark does not, because a dark output still
    drives the next layer with softplus(0).
    """
    netlists: list[Netlist] = []
    for circuit in reversed(design.circuits):
        if netlists:
            read = netlists[0].inputs >= 0
            circuit = replace(circuit, outputs=np.where(read, circuit.outputs, NO_PORT))
        keeps_output_phases = design.keeps_output_phases and not netlists
        live = merge_series(drop_dead(fold(circuit)))
        netlists.insert(0, fix_redundant(live, keeps_output_phases))
    return netlists


def _lay_out(netlist: Netlist, crossing_phase_rad: float, keeps_output_phases: bool) -> Circuit:
    routed = route(schedule(netlist), crossing_phase_rad)
    return assemble(settle_delays(routed, keeps_output_phases))
