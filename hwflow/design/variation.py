"""How one made and driven chip departs from its drawing."""

from dataclasses import dataclass

import numpy as np

from hwflow.config.pdk import Variation
from hwflow.design.circuit import TWO_PI, Circuit, Kind


@dataclass(frozen=True, eq=False)
class Errors:
    """The errors of a circuit, element by element."""

    own_rad: np.ndarray
    """Added to the element's phase. In an MZI, the heated arm's error less the other's."""
    lead_rad: np.ndarray
    """(elements, 2): gained on the guides that lead into the element, upper then lower."""
    imbalance: np.ndarray
    """(elements, 2): the share of power that each coupler sends across, less one half."""

    @staticmethod
    def none(circuit: Circuit) -> "Errors":
        count = len(circuit)
        return Errors(np.zeros(count), np.zeros((count, 2)), np.zeros((count, 2)))

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(
            self.own_rad + other.own_rad,
            self.lead_rad + other.lead_rad,
            self.imbalance + other.imbalance,
        )

    def unsettled(self) -> np.ndarray:
        """The elements that these errors take out of the cross state, were they unheated MZIs."""
        return (self.own_rad != 0) | (self.imbalance[:, 0] != 0) | (self.imbalance[:, 1] != 0)


def heater_errors(
    circuit: Circuit, affected: np.ndarray, sigma_rad: float, rng: np.random.Generator
) -> Errors:
    """CHAMP's model: Gaussian error on the `affected` shifters, and all else exact."""
    errors = Errors.none(circuit)
    errors.own_rad[affected] = rng.normal(0, sigma_rad, np.count_nonzero(affected))
    return errors


def passive_errors(
    circuit: Circuit, column_length_um: np.ndarray, coherence_mm: float, rng: np.random.Generator
) -> Errors:
    """Each guide in each column drifts by a phase of variance 2L/L_coh, heater or not."""
    sigma_rad = np.sqrt(2 * np.asarray(column_length_um) / (1000 * coherence_mm))
    guides = sigma_rad[:, None] * rng.standard_normal((circuit.columns, circuit.wires))
    second_arms = sigma_rad[circuit.column] * rng.standard_normal(len(circuit))
    return _from_guides(circuit, guides, second_arms)


def coupler_errors(circuit: Circuit, sigma: float, rng: np.random.Generator) -> Errors:
    """Each coupler's split is off by a Gaussian share of the power."""
    errors = Errors.none(circuit)
    has_couplers = (circuit.kind == Kind.MZI) | (circuit.kind == Kind.ATTENUATOR)
    errors.imbalance[has_couplers] = rng.normal(0, sigma, (np.count_nonzero(has_couplers), 2))
    return errors


def crosstalk_errors(circuit: Circuit, share: float) -> Errors:
    """Each heater warms the guide on either side of it by `share` of its own phase."""
    leaked = share * circuit.phase_rad * circuit.driven
    guides = np.zeros((circuit.columns, circuit.wires + 2))
    np.add.at(guides, (circuit.column, circuit.wire), leaked)
    # Below an attenuator's heater lies its own second arm, not the next wire.
    np.add.at(
        guides, (circuit.column, circuit.wire + 2), leaked * (circuit.kind != Kind.ATTENUATOR)
    )
    return _from_guides(circuit, guides[:, 1:-1], leaked)


def dac_errors(circuit: Circuit, bits: int) -> Errors:
    """Phase goes as voltage squared, and the voltage for 0 to 2π is set in 2^bits steps."""
    errors, steps = Errors.none(circuit), 2**bits - 1
    wanted = np.mod(circuit.phase_rad[circuit.driven], TWO_PI)
    code = np.round(np.sqrt(wanted / TWO_PI) * steps)
    errors.own_rad[circuit.driven] = TWO_PI * (code / steps) ** 2 - wanted
    return errors


def drive_errors(circuit: Circuit, variation: Variation) -> Errors:
    """The errors that follow from the drive table, the same on every chip."""
    return crosstalk_errors(circuit, variation.thermal_crosstalk) + dac_errors(
        circuit, variation.dac_bits
    )


def _from_guides(circuit: Circuit, guides: np.ndarray, second_arms: np.ndarray) -> Errors:
    """Gather phases given for every (column, wire), and for attenuators' second arms."""
    errors, kind, column, wire = Errors.none(circuit), circuit.kind, circuit.column, circuit.wire
    mzi, attenuator = kind == Kind.MZI, kind == Kind.ATTENUATOR
    lower_arm = np.where(attenuator, second_arms, guides[column, wire + mzi])
    errors.own_rad[:] = guides[column, wire] - lower_arm
    # What is left is common to both arms, so it might as well lie ahead of the element.
    guides = guides.copy()
    guides[column, wire] = lower_arm
    pair = np.flatnonzero(mzi | (kind == Kind.CROSSING))
    element = np.concatenate([np.arange(len(circuit)), pair])
    side = np.concatenate([np.zeros(len(circuit), int), np.ones(len(pair), int)])
    order = np.lexsort((column[element], wire[element] + side))
    element, side = element[order], side[order]
    on_wire = wire[element] + side
    so_far = np.cumsum(guides, axis=0)[column[element], on_wire]
    is_first = np.diff(on_wire, prepend=-1) != 0
    errors.lead_rad[element, side] = np.where(is_first, so_far, np.diff(so_far, prepend=0))
    return errors
