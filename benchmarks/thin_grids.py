"""Time the first call of `propagate` on long thin grids, beside the release."""

from _release import Goal, Python, Row, compare

SHAPES = {(2000, 1): Goal(must=10), (2000, 16): None}
IMPORTS = "import torch, scipy.fft\nfrom hwflow.nn import propagate"


def row(rows: int, columns: int, goal: Goal | None) -> Row:
    call = f"propagate(torch.ones({rows}, {columns}), 0.532, 8, 3000)"
    return Row(f"propagate, {rows} × {columns}", Python(call, before=IMPORTS), goal)


if __name__ == "__main__":
    compare([row(*shape, goal) for shape, goal in SHAPES.items()])
