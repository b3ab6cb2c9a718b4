"""Count what pruning is meant to lower. The encoders are not in it."""

from dataclasses import dataclass

from hwflow.design.circuit import Part
from hwflow.design.network import Design, MeshLayer
from hwflow.design.topologies import full_shifters


@dataclass(frozen=True)
class Census:
    shifters: int
    """Driven heaters, but for Σ's."""
    shifters_total: int
    """Those of the unpruned meshes."""
    attenuators: int
    inputs: int
    """Modulated inputs, over all layers."""
    heater_sum_rad: float
    pixels: int
    """Mask pixels that are not flattened."""
    pixels_total: int

    @property
    def heaters(self) -> int:
        return self.shifters + self.attenuators

    @property
    def phases(self) -> int:
        return self.heaters + self.pixels

    @property
    def sparsity(self) -> float:
        """The pruned share of the shifters or, with no mesh, of the pixels."""
        if self.shifters_total:
            return 1 - self.shifters / self.shifters_total
        return 1 - self.pixels / self.pixels_total


def census(design: Design) -> Census:
    circuits, stack = design.circuits, design.free_space
    pixels_total = stack.phase_rad.size if stack else 0
    return Census(
        shifters=sum(int((c.driven & (c.part != Part.SIGMA)).sum()) for c in circuits),
        shifters_total=sum(map(_unpruned_shifters, design.layers)),
        attenuators=sum(int((c.driven & (c.part == Part.SIGMA)).sum()) for c in circuits),
        inputs=sum(int((c.inputs >= 0).sum()) for c in circuits),
        heater_sum_rad=sum(float(circuit.drive_rad().sum()) for circuit in circuits),
        pixels=int(stack.kept.sum()) if stack and stack.kept is not None else pixels_total,
        pixels_total=pixels_total,
    )


def _unpruned_shifters(layer: MeshLayer) -> int:
    # The output that carries a reference on to the next layer was never part of the mesh.
    has_reference = layer.activation is not None and layer.activation.reference is not None
    inputs, outputs = len(layer.circuit.inputs), len(layer.circuit.outputs) - has_reference
    return full_shifters(layer.topology, inputs, outputs)
