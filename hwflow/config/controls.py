"""The settings of the controls that a design is compared with."""

from hwflow.config.schema import Section
from hwflow.config.training import Epochs


class Controls(Section):
    """What electronics score with no optics, and with untrained optics."""

    epochs: Epochs | None = None
    """Passes over the training data at each of three learning rates. Unset, a third of those of
    `train`, but at least 10 and at least 1,000 updates."""
