"""Time `export-gds` and `verify` of wired meshes on an enlarged die, beside the release."""

from _release import Command, Goal, Python, Row, compare

PORTS = (32, 64)
"""The second has four times the heaters of the first."""
GOAL = Goal(must=4, aim=10)
WRITE_INPUTS = """
import numpy, pathlib, scipy.stats, yaml
from hwflow.config.pdk import load_pdk
numpy.save("unitary.npy", scipy.stats.unitary_group.rvs({ports}, random_state=0))
pdk = load_pdk("generic").model_dump(mode="json")
pdk["die"].update(max_width_mm=300, max_height_mm=300)
pathlib.Path("large.yaml").write_text(yaml.safe_dump(pdk))
"""


def rows(ports: int) -> list[Row]:
    run, goal = f"mesh{ports}", GOAL if ports == PORTS[-1] else None
    setup = [
        Python(WRITE_INPUTS.format(ports=ports)),
        Command(f"import unitary.npy -o {run} --set pdk=large.yaml"),
    ]
    return [
        Row(f"export-gds, {ports} ports", Command(f"export-gds {run}"), goal, setup),
        Row(f"verify, {ports} ports", Command(f"verify {run}"), goal),
    ]


if __name__ == "__main__":
    costs = compare([row for ports in PORTS for row in rows(ports)])
    for command in "export-gds", "verify":
        small, large = (costs[f"{command}, {ports} ports"] for ports in PORTS)
        old, new = (big.cpu_s / little.cpu_s for little, big in zip(small, large, strict=True))
        print(
            f"Four times the heaters take {command} {new:.1f}× as long (the release: {old:.1f}×)."
        )
