"""Time a chip's matrix over many wavelengths, beside SAX.

hwflow starts from the GDS and its tables, as `verify` does, and SAX from the netlist that is
written beside them. SAX solves all the wavelengths in one call, with its default solver, KLU. A
first sweep includes reading the files. A later one finds the circuit ready and, for SAX, compiled.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np
import sax
from _release import Goal
from scipy.stats import unitary_group

from hwflow.chip.netlist import MODELS
from hwflow.config.pdk import load_pdk
from hwflow.devices import device_models
from hwflow.flow import import_file, run_step
from hwflow.verify.chip.heat import heat_shares
from hwflow.verify.chip.transfer import Network
from hwflow.verify.faults import Findings
from hwflow.verify.layout.extraction import extract

PORTS = (4, 8)
SHIFTS_NM = np.linspace(-5, 5, 201)
GOAL = Goal(must=10)
PDK = load_pdk("generic")
Sweep = Callable[[], np.ndarray]
"""Gives the power from each input at each output, as (wavelengths, outputs, inputs)."""


def hwflow_sweep(folder: Path, ports: int) -> Sweep:
    chip, models = extract(folder / "chip.gds", PDK, False, Findings()), device_models(PDK)
    assert chip
    heater_rad = chip.heaters.table.phase_rad[chip.heaters.row]
    heat_rad = heat_shares(chip.routes, chip.heaters, models) @ heater_rad
    ends = (np.array([chip.ports[f"L0{side}{n}"] for n in range(ports)]) for side in ("IN", "OUT"))
    network = Network(chip.routes, *ends, models)
    return lambda: np.abs(network.spectrum(heat_rad, SHIFTS_NM)) ** 2


def sax_sweep(folder: Path, ports: int) -> Sweep:
    circuit, _ = sax.circuit(json.loads((folder / "netlist.json").read_text()), models=MODELS)
    centre_um, numbers = device_models(PDK).guide.wavelength_um, range(ports)

    @jax.jit
    def matrices(wavelengths_um: jax.Array) -> jax.Array:
        found = circuit(wl=wavelengths_um)
        return jax.numpy.array([[found[f"L0IN{i}", f"L0OUT{o}"] for o in numbers] for i in numbers])

    return lambda: np.abs(matrices(centre_um + SHIFTS_NM / 1000)).T ** 2


def timed(prepare: Callable[[Path, int], Sweep], folder: Path, ports: int) -> tuple:
    """The CPU seconds of a first sweep and of a later one, and the powers."""
    started = time.process_time()
    sweep = prepare(folder, ports)
    powers = sweep()
    clocks = [started, time.process_time()]
    for _ in range(3):
        sweep()
        clocks.append(time.process_time())
    first_s, *later_s = np.diff(clocks)
    return first_s, min(later_s), powers


def main() -> None:
    print(f"{len(SHIFTS_NM)} wavelengths through a wired mesh, in CPU seconds")
    print("ports sweep   hwflow      SAX   ratio  error")
    for ports in PORTS:
        with TemporaryDirectory() as scratch:
            np.save(unitary := Path(scratch, "u.npy"), unitary_group.rvs(ports, random_state=0))
            import_file(unitary, run := Path(scratch, "run"))
            run_step(run, "export-gds")
            *own_s, ours = timed(hwflow_sweep, run / "export-gds", ports)
            *peer_s, theirs = timed(sax_sweep, run / "export-gds", ports)
        error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
        for name, own, peer in zip(("first", "later"), own_s, peer_s, strict=True):
            verdict = GOAL.verdict(peer / own)
            figures = f"{own:>8.4f} {peer:>8.3f} {peer / own:>6.1f}× {error:>6.0e}"
            print(f"{ports:>5} {name} {figures}  {verdict}", flush=True)
        if not error < 0.05:
            raise SystemExit("SAX and hwflow disagree.")


if __name__ == "__main__":
    main()
