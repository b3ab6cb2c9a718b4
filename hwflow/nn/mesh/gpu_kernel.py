"""The sweep in Triton. Each program keeps one sample's field in registers, a value for each row.

The blocks of a level touch distinct rows, so a level is one step for all rows at once. A *cell*
is one row at one level, and does

    field ← segment · (own·field + other·field[partner])
"""

# mypy: disable-error-code="no-untyped-def, assignment"
# Triton reads a kernel's annotations as its own types, so tensors and tuples go without.

import triton
import triton.language as tl

WIRES = tl.constexpr(4)
"""For each cell: its partner row, its block or -1, its segment's slot or -1, and 1 if lower."""
PLANES = tl.constexpr(10)
"""For each cell: complex segment, own, other and the partner's other; two weights of ∂/∂θ."""


@triton.jit
def _times(a, b):
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@triton.jit
def _conj(a):
    return a[0], -a[1]


@triton.jit
def _mix(own, field, other, partner):
    near, far = _times(own, field), _times(other, partner)
    return near[0] + far[0], near[1] + far[1]


@triton.jit
def _swap(field, partner):
    """field[partner], with both parts packed so that they cross shared memory together."""
    low = field[0].to(tl.uint32, bitcast=True).to(tl.uint64)
    high = field[1].to(tl.uint32, bitcast=True).to(tl.uint64)
    packed = tl.gather(low | (high << 32), partner, 0)
    real, imag = packed.to(tl.uint32), (packed >> 32).to(tl.uint32)
    return real.to(tl.float32, bitcast=True), imag.to(tl.float32, bitcast=True)


@triton.jit
def _pair(at, apart):
    return tl.load(at), tl.load(at + apart)


@triton.jit
def _read(fields, port, ports):
    at = fields + 2 * (tl.program_id(0).to(tl.int64) * ports + port)
    return tl.load(at, port >= 0, other=0.0), tl.load(at + 1, port >= 0, other=0.0)


@triton.jit
def _write(fields, port, ports, field):
    at = fields + 2 * (tl.program_id(0).to(tl.int64) * ports + port)
    tl.store(at, field[0], port >= 0)
    tl.store(at + 1, field[1], port >= 0)


@triton.jit(do_not_specialize=["count"])
def build(cells, wires, angles, amplitudes, couplers, count, ROWS: tl.constexpr):
    """Fill a level's cells from C₂·diag(e^{iθ}, 1)·C₁, where C = [[t, ir], [ir, t]]."""
    level, row = tl.program_id(0), tl.arange(0, ROWS)
    wire = wires + level * WIRES * ROWS + row
    block, slot = tl.load(wire + ROWS), tl.load(wire + 2 * ROWS)
    lower, mixes = tl.load(wire + 3 * ROWS) == 1, block >= 0
    angle = tl.load(angles + slot, slot >= 0, other=0.0)
    amplitude = tl.load(amplitudes + slot, slot >= 0, other=1.0)
    theta = tl.load(angles + block, mixes, other=0.0)
    cos, sin = tl.cos(theta), tl.sin(theta)
    t1 = tl.load(couplers + block, mixes, other=1.0)
    r1 = tl.load(couplers + count + block, mixes, other=0.0)
    t2 = tl.load(couplers + 2 * count + block, mixes, other=1.0)
    r2 = tl.load(couplers + 3 * count + block, mixes, other=0.0)
    heated, plain = tl.where(lower, -r2 * r1, t2 * t1), tl.where(lower, t2 * t1, -r2 * r1)
    into, out_of = tl.where(lower, r2 * t1, t2 * r1), tl.where(lower, t2 * r1, r2 * t1)
    planes = (
        amplitude * tl.cos(angle), amplitude * tl.sin(angle),
        heated * cos + plain, heated * sin,
        -into * sin, into * cos + out_of,
        -out_of * sin, out_of * cos + into,
        tl.where(lower, r2 * r2, t2 * t2), tl.where(lower, -t2 * r2, t2 * r2),
    )  # fmt: skip
    for plane in tl.static_range(PLANES):
        tl.store(cells + (level * PLANES + plane) * ROWS + row, planes[plane])


@triton.jit
def _fetch(cells, wires, first, ROWS: tl.constexpr, GROUP: tl.constexpr):
    """Several levels' cells at once, so that their loads wait for memory together."""
    row, group = tl.arange(0, ROWS), ()
    for step in tl.static_range(GROUP):
        at = cells + (first + step) * PLANES * ROWS + row
        cell = (tl.load(wires + (first + step) * WIRES * ROWS + row),)
        for plane in tl.static_range(0, PLANES, 2):
            cell += (_pair(at + plane * ROWS, ROWS),)
        group += (cell,)
    return group


@triton.jit(do_not_specialize=["levels", "inputs", "outputs"])
def sweep(
    fields, out, final, cells, wires, ports, levels, inputs, outputs,
    ROWS: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    """Send `fields` into `out`, leaving every row's field in `final`."""
    row = tl.arange(0, ROWS)
    x = _read(fields, tl.load(ports + row), inputs)
    first = 0
    while first < levels:
        group = _fetch(cells, wires, first, ROWS, GROUP)
        for step in tl.static_range(GROUP):
            partner, segment, own, other, _, _ = group[step]
            x = _times(segment, _mix(own, x, other, _swap(x, partner)))
        first += GROUP
    _write(final, row, ROWS, x)
    _write(out, tl.load(ports + ROWS + row), outputs, x)


@triton.jit(do_not_specialize=["levels", "inputs", "outputs"])
def unsweep(
    out_grad, field_grad, sums, final, cells, wires, ports, levels, inputs, outputs,
    ROWS: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    """Undo `sweep`, carrying the gradient g back with the field x.

    `sums` (levels, 2, ROWS) gains each cell's gradient of its segment and its part of its θ's. It
    is in double precision, so that the order in which samples arrive leaves no trace in single.
    """
    row = tl.arange(0, ROWS)
    x, g = _read(final, row, ROWS), _read(out_grad, tl.load(ports + ROWS + row), outputs)
    first = levels - GROUP
    while first >= 0:
        group = _fetch(cells, wires, first, ROWS, GROUP)
        for step in tl.static_range(GROUP - 1, -1, -1):
            partner, segment, own, _, back, weights = group[step]
            along = g[1] * x[0] - g[0] * x[1]
            regain = 1 / (segment[0] * segment[0] + segment[1] * segment[1])
            x = _times(x, (segment[0] * regain, -segment[1] * regain))
            g = _times(g, _conj(segment))
            y, h = _swap(x, partner), _swap(g, partner)
            heated = weights[0] * along + weights[1] * (g[0] * y[0] + g[1] * y[1])
            at = sums + (first + step) * 2 * ROWS + row
            tl.atomic_add(at, along.to(tl.float64), sem="relaxed")
            tl.atomic_add(at + ROWS, heated.to(tl.float64), partner != row, sem="relaxed")
            x, g = _mix(_conj(own), x, _conj(back), y), _mix(_conj(own), g, _conj(back), h)
        first -= GROUP
    _write(field_grad, tl.load(ports + row), inputs, g)
