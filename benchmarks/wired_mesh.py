"""Time `export-gds` and `verify` of wired meshes on an enlarged die, beside the release."""

from _designs import WRITE_LARGE_DIE, write_unitary
from _release import Command, Goal, Row, compare

PORTS = (32, 64)
"""The second has four times the heaters of the first."""
GOAL = Goal(must=4, aim=10)


def rows(ports: int) -> list[Row]:
    run, goal = f"mesh{ports}", GOAL if ports == PORTS[-1] else None
    setup = [
        write_unitary(ports),
        WRITE_LARGE_DIE,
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
