"""The designs that whole commands are timed on. The release understands their flows too."""

import json
from typing import NamedTuple

from _release import Python

WRITE_DIGIT = Python('import PIL.Image; PIL.Image.linear_gradient("L").save("digit.png")')
WRITE_LARGE_DIE = Python("""
import pathlib, yaml
from hwflow.config.pdk import load_pdk
pdk = load_pdk("generic").model_dump(mode="json")
pdk["die"].update(max_width_mm=300, max_height_mm=300)
pathlib.Path("large.yaml").write_text(yaml.safe_dump(pdk))
""")


def write_unitary(ports: int) -> Python:
    matrix = f"scipy.stats.unitary_group.rvs({ports}, random_state=0)"
    return Python(f"import numpy, scipy.stats; numpy.save('unitary.npy', {matrix})")


class Cascade(NamedTuple):
    """Two masks and two mesh layers that read the bundled digits."""

    side: int
    """Of a mask, in pixels."""
    hidden: int
    heaters: int
    """The budget."""

    @property
    def flow(self) -> str:
        optics = {"size": self.side, "layers": 2, "spacing_um": 4000, "binning": self.side // 4}
        budget = {"heaters": self.heaters}
        settings = {
            "process": "etched-silica",
            "model": {"kind": "cascade", "optics": optics, "mesh": {"hidden": [self.hidden]}},
            "train": {"epochs": 5},
            "prune": {"budget": budget, "rounds": 4, "epochs": 1, "remove_ps": True},
            "quantize": {"epochs": 1},
            "compile": {"epochs": 1},
            "robustness": {"trials": 20, "samples": 100, "chips": 1, "masks": {"trials": 2}},
            "calibrate": {"epochs": 2},
        }
        return json.dumps(settings)


SMALL, LARGE = Cascade(24, 12, 100), Cascade(76, 55, 400)
