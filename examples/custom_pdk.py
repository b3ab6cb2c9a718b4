"""Edit a copy of a PDK template, and see what undercut heaters would do for a mesh."""

from pathlib import Path

import numpy as np
import yaml
from scipy.stats import unitary_group

from hwflow.config.pdk import load_pdk
from hwflow.flow import import_file, run_step

pdk = load_pdk("generic").model_dump(mode="json")
pdk["name"] = "undercut"
pdk["heater"] |= {"length_um": 100, "power_per_pi_mw": 3}
# These values no longer come from the template's sources, so reports must list them as assumed.
pdk["sources"] = {key: text for key, text in pdk["sources"].items() if not key.startswith("heater")}
Path("undercut.yaml").write_text(yaml.safe_dump(pdk, sort_keys=False))

np.save("unitary.npy", unitary_group.rvs(6, random_state=0))
import_file("unitary.npy", "runs/unitary")
for name in ("generic", "undercut.yaml"):
    chip = run_step("runs/unitary", "export-gds", [f"pdk={name}"])
    power_mw = run_step("runs/unitary", "verify")["static_power_mw"]
    print(f"{name}: {power_mw:.0f} mW, core of {chip['core_area_mm2']:.2f} mm²")
