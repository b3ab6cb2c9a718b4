"""The sweep in Triton. Each program takes a few samples through the blocks, a level at a time.

The blocks of a level touch distinct rows, so they run side by side, with a barrier between
levels. A field is (rows, 2, batch): real then imaginary parts, with samples along the last axis.
"""

# mypy: disable-error-code="no-untyped-def"
# Triton reads a kernel's annotations as its own types, so tensors go without.

import triton
import triton.language as tl

SAMPLES = 4
BLOCKS = 128


@triton.jit
def _load(field, at, batch, live):
    return tl.load(field + at, live, other=0.0), tl.load(field + at + batch, live, other=0.0)


@triton.jit
def _store(field, at, batch, live, real, imag):
    tl.store(field + at, real, live)
    tl.store(field + at + batch, imag, live)


@triton.jit
def _couple(xr, xi, yr, yi, t, r):
    """[[t, ir], [ir, t]]; with −r, its inverse and its adjoint."""
    return t * xr - r * yi, t * xi + r * yr, t * yr - r * xi, t * yi + r * xr


@triton.jit
def _turn(xr, xi, real, imag):
    return xr * real - xi * imag, xr * imag + xi * real


@triton.jit
def _pair(values, first, second, used):
    return tl.load(values + first, used, other=1.0), tl.load(values + second, used, other=1.0)


@triton.jit
def _level(links, order, starts, level, sample, batch, BLOCKS: tl.constexpr):
    """A level's blocks, the masks of those and of their samples, and where their two rows lie."""
    place = (tl.load(starts + level) + tl.arange(0, BLOCKS))[:, None]
    used = place < tl.load(starts + level + 1)
    live, k = used & (sample < batch), tl.load(order + place, used, other=0)
    upper = tl.load(links + 4 * k).to(tl.int64) * 2 * batch + sample
    lower = tl.load(links + 4 * k + 1).to(tl.int64) * 2 * batch + sample
    return k, used, live, upper, lower


@triton.jit
def sweep(
    field, links, order, starts, phasors, couplers, levels, count, slots, batch,
    SAMPLES: tl.constexpr, BLOCKS: tl.constexpr,
):  # fmt: skip
    """`order` lists the blocks by level, and `starts` cuts it into runs of at most BLOCKS."""
    sample = (tl.program_id(0) * SAMPLES + tl.arange(0, SAMPLES))[None, :]
    level = 0
    while level < levels:
        k, used, live, upper, lower = _level(links, order, starts, level, sample, batch, BLOCKS)
        xr, xi = _load(field, upper, batch, live)
        yr, yi = _load(field, lower, batch, live)
        t, r = _pair(couplers, k, count + k, used)
        xr, xi, yr, yi = _couple(xr, xi, yr, yi, t, r)
        real, imag = _pair(phasors, k, slots + k, used)
        xr, xi = _turn(xr, xi, real, imag)
        t, r = _pair(couplers, 2 * count + k, 3 * count + k, used)
        xr, xi, yr, yi = _couple(xr, xi, yr, yi, t, r)
        real, imag = _pair(phasors, count + k, slots + count + k, used)
        xr, xi = _turn(xr, xi, real, imag)
        real, imag = _pair(phasors, 2 * count + k, slots + 2 * count + k, used)
        yr, yi = _turn(yr, yi, real, imag)
        # No thread may overwrite a field that another has yet to read.
        tl.debug_barrier()
        _store(field, upper, batch, live, xr, xi)
        _store(field, lower, batch, live, yr, yi)
        tl.debug_barrier()
        level += 1


@triton.jit
def _unturn(xr, xi, gr, gi, phasors, slot, slots, used, slot_grad):
    """Take a field and its gradient back through one slot, whose own gradient is Im(g·x̄)."""
    tl.atomic_add(slot_grad + slot, tl.sum(gi * xr - gr * xi, 1, keep_dims=True), used, "relaxed")
    real, imag = _pair(phasors, slot, slots + slot, used)
    power = real * real + imag * imag
    xr, xi = _turn(xr, xi, real / power, -imag / power)
    gr, gi = _turn(gr, gi, real, -imag)
    return xr, xi, gr, gi


@triton.jit
def unsweep(
    field, grad, slot_grad, links, order, starts, phasors, couplers, levels, count, slots, batch,
    SAMPLES: tl.constexpr, BLOCKS: tl.constexpr,
):  # fmt: skip
    """Undo `sweep`, carrying `grad` back with the field and adding to each block's three slots."""
    sample = (tl.program_id(0) * SAMPLES + tl.arange(0, SAMPLES))[None, :]
    done = 0
    while done < levels:
        level = levels - 1 - done
        k, used, live, upper, lower = _level(links, order, starts, level, sample, batch, BLOCKS)
        xr, xi = _load(field, upper, batch, live)
        yr, yi = _load(field, lower, batch, live)
        gr, gi = _load(grad, upper, batch, live)
        hr, hi = _load(grad, lower, batch, live)
        xr, xi, gr, gi = _unturn(xr, xi, gr, gi, phasors, count + k, slots, used, slot_grad)
        yr, yi, hr, hi = _unturn(yr, yi, hr, hi, phasors, 2 * count + k, slots, used, slot_grad)
        t, r = _pair(couplers, 2 * count + k, 3 * count + k, used)
        xr, xi, yr, yi = _couple(xr, xi, yr, yi, t, -r)
        gr, gi, hr, hi = _couple(gr, gi, hr, hi, t, -r)
        xr, xi, gr, gi = _unturn(xr, xi, gr, gi, phasors, k, slots, used, slot_grad)
        t, r = _pair(couplers, k, count + k, used)
        xr, xi, yr, yi = _couple(xr, xi, yr, yi, t, -r)
        gr, gi, hr, hi = _couple(gr, gi, hr, hi, t, -r)
        tl.debug_barrier()
        _store(field, upper, batch, live, xr, xi)
        _store(field, lower, batch, live, yr, yi)
        _store(grad, upper, batch, live, gr, gi)
        _store(grad, lower, batch, live, hr, hi)
        tl.debug_barrier()
        done += 1
