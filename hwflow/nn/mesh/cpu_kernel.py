"""Sweep 2×2 blocks over a batch of fields, and back again for the gradients.

A tile is (rows, 2, width): real then imaginary parts, with samples along the last axis. The
backward pass undoes each block by its inverse, so nothing is stored but the final field.
"""

import numpy as np
from numba import njit, prange

from hwflow.nn.mesh.lanes import LANES, load, splat, store, total

Array = np.ndarray
MAX_TILE_WIDTH = 4 * LANES


@njit(cache=True, fastmath=True, error_model="numpy")
def build_blocks(real: Array, imag: Array, couplers: Array, blocks: Array) -> None:
    """Fill (8, K) with diag(segments)·C₂·diag(e^{iθ}, 1)·C₁, row by row, real then imaginary.

    `real` and `imag` are each slot's phasor, and C = [[t, ir], [ir, t]].
    """
    count = blocks.shape[1]
    for row in range(2):
        # Row 0 of C₂ is (t, ir), and row 1 is i·(r, −it): one loop serves both.
        near, far = couplers[2 + row], couplers[3 - row]
        sign = np.float32(1 - 2 * row)
        start = (1 + row) * count
        seg_re, seg_im = (imag[start:], real[start:]) if row else (real[start:], imag[start:])
        for column in range(2):
            # Likewise column 0 of C₁ is (t, ir), and column 1 is i·(r, −it).
            heated, plain = couplers[column], couplers[1 - column]
            turn = np.float32(1 - 2 * column)
            out_re = blocks[4 * row + 2 * column + column]
            out_im = blocks[4 * row + 2 * column + 1 - column]
            for k in range(count):
                weight = near[k] * heated[k]
                re = weight * real[k] - sign * turn * far[k] * plain[k]
                im = weight * imag[k]
                out_re[k] = sign * seg_re[k] * re - seg_im[k] * im
                out_im[k] = turn * (sign * seg_re[k] * im + seg_im[k] * re)


@njit(inline="always")
def _mix(tile: Array, upper: int, lower: int, width: int, block: tuple[float, ...]) -> None:
    ar, ai, br, bi = splat(block[0]), splat(block[1]), splat(block[2]), splat(block[3])
    cr, ci, dr, di = splat(block[4]), splat(block[5]), splat(block[6]), splat(block[7])
    for lane in range(0, width, LANES):
        xr, xi = load(tile, upper + lane), load(tile, upper + width + lane)
        yr, yi = load(tile, lower + lane), load(tile, lower + width + lane)
        store(tile, upper + lane, ar * xr - ai * xi + br * yr - bi * yi)
        store(tile, upper + width + lane, ar * xi + ai * xr + br * yi + bi * yr)
        store(tile, lower + lane, cr * xr - ci * xi + dr * yr - di * yi)
        store(tile, lower + width + lane, cr * xi + ci * xr + dr * yi + di * yr)


@njit(cache=True)
def _sweep_tile(tile: Array, links: Array, m: Array) -> None:
    width = tile.shape[2]
    for k in range(len(links)):
        block = (m[0, k], m[1, k], m[2, k], m[3, k], m[4, k], m[5, k], m[6, k], m[7, k])
        _mix(tile, 2 * width * links[k, 0], 2 * width * links[k, 1], width, block)


@njit(cache=True, error_model="numpy")
def _unsweep_tile(
    x: Array, g: Array, links: Array, m: Array, couplers: Array, last_slot: Array, grad: Array
) -> None:
    """Take a field `x` and its gradient `g` back to the input, adding each slot's to `grad`."""
    width, zero, one = x.shape[2], splat(np.float32(0)), np.float32(1)
    # The gradient of a phase on a guide is Im(g·x̄), anywhere along its segment.
    for row in range(len(last_slot)):
        along = zero
        for at in range(2 * width * row, 2 * width * row + width, LANES):
            along = along + load(g, at + width) * load(x, at) - load(g, at) * load(x, at + width)
        grad[last_slot[row]] += total(along)
    for k in range(len(links) - 1, -1, -1):
        upper, lower = 2 * width * links[k, 0], 2 * width * links[k, 1]
        ar, ai, br, bi = m[0, k], -m[1, k], m[4, k], -m[5, k]
        cr, ci, dr, di = m[2, k], -m[3, k], m[6, k], -m[7, k]
        _mix(g, upper, lower, width, (ar, ai, br, bi, cr, ci, dr, di))
        # A block's rows are orthogonal, so its inverse is its adjoint over their squared lengths.
        u = one / (ar * ar + ai * ai + cr * cr + ci * ci)
        v = one / (br * br + bi * bi + dr * dr + di * di)
        inverse = (ar * u, ai * u, br * v, bi * v, cr * u, ci * u, dr * v, di * v)
        _mix(x, upper, lower, width, inverse)
        on_upper, on_lower, across = zero, zero, zero
        for lane in range(0, width, LANES):
            xr, xi = load(x, upper + lane), load(x, upper + width + lane)
            yr, yi = load(x, lower + lane), load(x, lower + width + lane)
            gr, gi = load(g, upper + lane), load(g, upper + width + lane)
            hr, hi = load(g, lower + lane), load(g, lower + width + lane)
            on_upper = on_upper + gi * xr - gr * xi
            on_lower = on_lower + hi * yr - hr * yi
            across = across + hr * xr + hi * xi - gr * yr - gi * yi
        upper_sum, lower_sum = total(on_upper), total(on_lower)
        t, r = couplers[0, k], couplers[1, k]
        grad[links[k, 2]] += upper_sum
        grad[links[k, 3]] += lower_sum
        # θ acts on the heated arm, whose field is t·x + i·r·y.
        grad[k] += t * t * upper_sum + r * r * lower_sum + t * r * total(across)


@njit(cache=True)
def _transfer(fields: Array, rows: Array, tile: Array, into_tile: np.bool_) -> None:
    """Copy between complex (samples, ports) and a tile. A port with row -1 is not connected."""
    for port in range(len(rows)):
        row = rows[port]
        if row >= 0:
            for lane in range(len(fields)):
                if into_tile:
                    tile[row, 0, lane] = fields[lane, port].real
                    tile[row, 1, lane] = fields[lane, port].imag
                else:
                    fields[lane, port] = complex(tile[row, 0, lane], tile[row, 1, lane])


@njit(cache=True, parallel=True)
def sweep(
    fields: Array, inputs: Array, outputs: Array, links: Array, m: Array, tiles: Array, out: Array
) -> None:
    """Send `fields` through the blocks into `out`, leaving every row's final field in `tiles`."""
    width = tiles.shape[3]
    for index in prange(len(tiles)):
        start = width * np.int64(index)
        _transfer(fields[start : start + width], inputs, tiles[index], np.bool_(True))
        _sweep_tile(tiles[index], links, m)
        _transfer(out[start : start + width], outputs, tiles[index], np.bool_(False))


@njit(cache=True, parallel=True)
def unsweep(
    out_grad: Array,
    inputs: Array,
    outputs: Array,
    links: Array,
    m: Array,
    couplers: Array,
    last_slot: Array,
    tiles: Array,
    grad_tiles: Array,
    field_grad: Array,
    slot_grad: Array,
) -> None:
    """The backward pass of `sweep`. It uses up `tiles`; `slot_grad` has a row for each."""
    width = tiles.shape[3]
    for index in prange(len(tiles)):
        start, g = width * np.int64(index), grad_tiles[index]
        _transfer(out_grad[start : start + width], outputs, g, np.bool_(True))
        _unsweep_tile(tiles[index], g, links, m, couplers, last_slot, slot_grad[index])
        _transfer(field_grad[start : start + width], inputs, g, np.bool_(False))
