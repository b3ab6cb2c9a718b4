"""Measure the memory and time of reading a table of small whole numbers, beside the release."""

from _release import Python, Row, compare

MUST, AIM = 5, 2
"""The most memory, in multiples of the file's size."""
SIZE_MB = 36
WRITE_TABLE = """
import numpy
rng = numpy.random.default_rng(0)
rows = {size_mb} * 2**20 // (2 * ({columns} + 1))
headings = ",".join([*(f"x{{n}}" for n in range({columns})), "label"])
values = rng.integers(10, size=(rows, {columns} + 1), dtype=numpy.uint8)
numpy.savetxt("table.csv", values, "%d", ",", header=headings, comments="")
"""
IMPORTS = """
from pathlib import Path
from hwflow.config.data import Data
from hwflow.data.sources import load_dataset
Path("few.csv").write_text("".join(open("table.csv").readlines(2**17)))
load_dataset(Data(source="few.csv"))
"""
READ = 'load_dataset(Data(source="table.csv"))'


def row(columns: int) -> Row:
    write = Python(WRITE_TABLE.format(size_mb=SIZE_MB, columns=columns))
    return Row(f"{columns} features", Python(READ, before=IMPORTS), setup=[write])


if __name__ == "__main__":
    for name, (old, new) in compare([row(784), row(16)]).items():
        times = new.peak_mb / SIZE_MB
        verdict = "aim met" if times <= AIM else "met" if times <= MUST else "MISSED"
        print(
            f"With {name}, reading takes {times:.1f} times the file's size "
            f"(the release: {old.peak_mb / SIZE_MB:.0f}). Must {MUST}, aim {AIM}: {verdict}"
        )
