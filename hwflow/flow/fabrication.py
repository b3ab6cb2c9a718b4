"""The errors that a design's own layout would have, in its PDK."""

from hwflow.chip import footprint
from hwflow.design.network import Design
from hwflow.flow.context import Context
from hwflow.training.disturbance import Fabrication


def fabrication_of(design: Design, context: Context) -> Fabrication:
    layers = footprint(design.circuits, context.pdk, context.flow.export.core_only).layers
    return Fabrication(
        context.pdk.variation,
        [layer.column_length_um for layer in layers],
        [layer.common_loss_db for layer in layers],
    )


def with_pdk_losses(context: Context, design: Design) -> Design:
    return design.with_losses(context.pdk.losses.coupler_db, context.pdk.losses.crossing_db)
