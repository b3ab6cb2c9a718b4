"""Time whole processes that write the core of a Clements mesh as GDS: hwflow and gdsfactory.

gdsfactory pins many packages, so give it an environment of its own:

    python -m venv ~/gf && ~/gf/bin/pip install gdsfactory
    python benchmarks/core_gds.py --peer-python ~/gf/bin/python
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from _release import run_process

HWFLOW = """
import sys
from pathlib import Path
from hwflow.chip import write_core
from hwflow.config.pdk import load_pdk
from hwflow.design.clements import clements_mesh

write_core([clements_mesh(int(sys.argv[1]))], load_pdk("generic"), Path(sys.argv[2]))
"""

# At its fastest: one cell for an MZI, one for each kind of column, and arrays of both.
GDSFACTORY = """
import sys
import gdsfactory as gf

gf.gpdk.PDK.activate()
ports, pitch, length = int(sys.argv[1]), 32.0, 135.0
plain = gf.c.straight(length)
heated = gf.Component()
heated << plain
heated.add_polygon([(0, -1.25), (length, -1.25), (length, 1.25), (0, 1.25)], layer=(47, 0))
coupler = gf.c.coupler(gap=0.2, length=17, dy=pitch, dx=40)
west, east = coupler.ports["o2"], coupler.ports["o3"]
half = length + east.x - west.x

mzi, idle = gf.Component(), gf.Component()
bend = gf.c.bend_s((40, pitch / 2 - 0.35))
for x in 0, half:
    (mzi << heated).move((x, 0))
    (mzi << plain).move((x, -pitch))
    (mzi << coupler).move((x + length - west.x, -west.y))
    last = (idle << plain).move((x, 0))
    for part, mirror in (bend, False), (gf.c.straight(17), False), (bend, True):
        following = idle << part
        following.connect("o1", last.ports["o2"], mirror=mirror)
        last = following

top = gf.Component("CHIP")
for parity in 0, 1:
    column, count = gf.Component(), (ports - parity) // 2
    column.add_ref(mzi, rows=count, row_pitch=-2 * pitch).move((0, -parity * pitch))
    for wire in set(range(ports)) - set(range(parity, parity + 2 * count)):
        (column << idle).move((0, -wire * pitch))
    stages = top.add_ref(column, columns=(ports + 1 - parity) // 2, column_pitch=4 * half)
    stages.move((2 * half * parity, 0))
top.add_ref(heated, rows=ports, row_pitch=-pitch).move((2 * half * ports, 0))
top.write_gds(sys.argv[2], with_metadata=False)
"""


def count_heaters(path: Path) -> int:
    import klayout.db as db  # A child's peak memory starts from its parent's, so this comes last.

    layout = db.Layout()
    layout.read(str(path))
    return db.Region(layout.top_cell().begin_shapes_rec(layout.layer(47, 0))).count()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peer-python", help="an interpreter that has gdsfactory")
    parser.add_argument("--ports", type=int, nargs="+", default=[33, 256, 500])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    tools = {"hwflow": (sys.executable, HWFLOW)}
    if options.peer_python:
        tools["gdsfactory"] = options.peer_python, GDSFACTORY
    print(f"{'N':>4} {'tool':<11}{'CPU (s)':>8}{'wall':>8}{'MB':>7}{'÷ hwflow':>9}")
    with TemporaryDirectory() as folder:
        paths = {(n, name): Path(folder, f"{name}{n}.gds") for n in options.ports for name in tools}
        best = {}
        for (ports, name), path in paths.items():
            python, script = tools[name]
            line = [python, "-c", script, str(ports), str(path)]
            best[name] = min(run_process(line, Path(folder)) for _ in range(options.repeats))
            ratio = best[name].cpu_s / best["hwflow"].cpu_s
            print(f"{ports:>4} {name:<11}{best[name]}{ratio:>9.1f}")
        for (ports, name), path in paths.items():
            if (heaters := count_heaters(path)) != ports**2:
                raise SystemExit(f"{name} drew {heaters} heaters for N = {ports}, not N².")


if __name__ == "__main__":
    main()
