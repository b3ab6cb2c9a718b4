"""Convolution with an even kernel as real matrix products in half precision, in Triton.

About its centre a field has four parts: even or odd down the rows, and even or odd across the
columns. An even kernel keeps them apart, and on each the FFT is a real cosine or sine transform
of half the side. Parts are held as (4, HIGH, batch, 2, WIDE), real before imaginary.
"""

# mypy: disable-error-code="no-untyped-def, assignment"
# Triton reads a kernel's annotations as its own types, so tensors and tuples go without.

import triton
import triton.language as tl

# Each image is scaled to this norm. No value then passes twice that, well inside half precision.
_NORM = tl.constexpr(8192.0)
_SMALLEST_NORM = tl.constexpr(1e-30)
_PARTS = tl.constexpr(4)


@triton.jit
def _load(values, at, live):
    pairs = tl.expand_dims(2 * at, -1) + tl.arange(0, 2)
    return tl.split(tl.load(values + pairs, tl.expand_dims(live, -1), other=0.0))


@triton.jit
def _store(values, at, live, value):
    pairs = tl.expand_dims(2 * at, -1) + tl.arange(0, 2)
    tl.store(values + pairs, tl.join(value[0], value[1]), tl.expand_dims(live, -1))


@triton.jit
def _times(a, b, SIGN: tl.constexpr):
    """a·b or, with a SIGN of -1, a·b̄."""
    return a[0] * b[0] - SIGN * a[1] * b[1], a[1] * b[0] + SIGN * a[0] * b[1]


@triton.jit
def _parities(a, b, c, d):
    """From four mirror images to their four parts, and back again."""
    return (a + b) + (c + d), (a - b) + (c - d), (a + b) - (c + d), (a - b) - (c - d)


@triton.jit
def _mirrors(place, ROWS: tl.constexpr, COLUMNS: tl.constexpr, WIDE: tl.constexpr):
    """The four pixels behind each place of a part, and whether they are on the grid."""
    down, across, found = place // WIDE, place % WIDE, ()
    for corner in tl.static_range(_PARTS):
        row = (ROWS + 1) // 2 + (down if corner < 2 else -1 - down)
        column = (COLUMNS + 1) // 2 + (across if corner % 2 == 0 else -1 - across)
        live = (row >= 0) & (row < ROWS) & (column >= 0) & (column < COLUMNS)
        found += ((row * COLUMNS + column, live),)
    return found


@triton.jit
def _part(parts, part, image, batch, down, across, HIGH: tl.constexpr, WIDE: tl.constexpr):
    return parts + ((part * HIGH + down).to(tl.int64) * batch + image) * (2 * WIDE) + across


@triton.jit(do_not_specialize=["batch"])
def fold(
    parts, field, norms, mask, batch,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, HIGH: tl.constexpr, WIDE: tl.constexpr,
    BLOCK: tl.constexpr,
):  # fmt: skip
    """Split `field`, times `mask` if there is one, into its parts."""
    image, place = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    scale = _NORM / tl.maximum(tl.load(norms + image), _SMALLEST_NORM)
    mirrors, real, imag = _mirrors(place, ROWS, COLUMNS, WIDE), (), ()
    for corner in tl.static_range(_PARTS):
        pixel, live = mirrors[corner]
        value = _load(field + image.to(tl.int64) * (2 * ROWS * COLUMNS), pixel, live)
        if mask is not None:
            value = _times(value, _load(mask, pixel, live), 1)
        real += (value[0] * scale,)
        imag += (value[1] * scale,)
    real, imag = _parities(*real), _parities(*imag)
    for part in tl.static_range(_PARTS):
        at = _part(parts, part, image, batch, place // WIDE, place % WIDE, HIGH, WIDE)
        tl.store(at, real[part])
        tl.store(at + WIDE, imag[part])


@triton.jit(do_not_specialize=["batch"])
def unfold(
    parts, out, norms, mask, field, by_mask, batch,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, HIGH: tl.constexpr, WIDE: tl.constexpr,
    BLOCK: tl.constexpr,
):  # fmt: skip
    """Join the parts into `out`. With a `mask`, they are the gradient of `field` times it."""
    image, place = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    scale, real, imag = tl.load(norms + image) / _NORM, (), ()
    for part in tl.static_range(_PARTS):
        at = _part(parts, part, image, batch, place // WIDE, place % WIDE, HIGH, WIDE)
        real += (tl.load(at).to(tl.float32) * scale,)
        imag += (tl.load(at + WIDE).to(tl.float32) * scale,)
    real, imag = _parities(*real), _parities(*imag)
    mirrors, start = _mirrors(place, ROWS, COLUMNS, WIDE), image.to(tl.int64) * (2 * ROWS * COLUMNS)
    for corner in tl.static_range(_PARTS):
        pixel, live = mirrors[corner]
        value = (real[corner], imag[corner])
        if mask is not None:
            _store(
                by_mask + start, pixel, live, _times(value, _load(field + start, pixel, live), -1)
            )
            value = _times(value, _load(mask, pixel, live), -1)
        _store(out + start, pixel, live, value)


@triton.jit
def _weights(spectrum, part, down, across, TALL: tl.constexpr, BROAD: tl.constexpr):
    """The (TALL, BROAD) spectrum at a part's frequencies. Those of a sine start at 1."""
    at = (down + part // 2) * BROAD + across + part % 2
    return _load(spectrum, at, (down < TALL // 2) & (across < BROAD // 2))


@triton.jit(do_not_specialize=["batch"])
def weigh(
    waves, spectrum, batch,
    TALL: tl.constexpr, BROAD: tl.constexpr, HIGH: tl.constexpr, WIDE: tl.constexpr,
    SIGN: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Multiply transformed parts by the spectrum or, with a SIGN of -1, by its conjugate."""
    blocks: tl.constexpr = HIGH * WIDE // BLOCK
    image, part = tl.program_id(0) // blocks, tl.program_id(1)
    place = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    down, across = place // WIDE, place % WIDE
    at = _part(waves, part, image, batch, down, across, HIGH, WIDE)
    weights = _weights(spectrum, part, down, across, TALL, BROAD)
    real, imag = _times((tl.load(at), tl.load(at + WIDE)), weights, SIGN)
    tl.store(at, real)
    tl.store(at + WIDE, imag)


@triton.jit
def _product(left, right):
    return tl.dot(left, right).to(tl.float16)


@triton.jit(do_not_specialize=["batch"])
def convolve_tile(
    parts, spectrum, down_transform, across_transform, batch,
    TALL: tl.constexpr, BROAD: tl.constexpr, HIGH: tl.constexpr, WIDE: tl.constexpr,
    SIGN: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """Transform, weigh and transform back a part that is small enough to stay in registers."""
    image, part = tl.program_id(0), tl.program_id(1)
    row, column, wave = tl.arange(0, HIGH), tl.arange(0, WIDE), tl.arange(0, 2 * HIGH)[:, None]
    at = _part(parts, part, image, batch, row[:, None], column[None, :], HIGH, WIDE)
    down = tl.load(down_transform + (part * 2 * HIGH + wave) * HIGH + row[None, :])
    real, imag = _product(down, tl.load(at)), _product(down, tl.load(at + WIDE))
    real_back, imag_back = tl.zeros(real.shape, tl.float32), tl.zeros(real.shape, tl.float32)
    for first in tl.range(0, BROAD // 2, STEP):
        some = first + tl.arange(0, STEP)
        across = tl.load(
            across_transform + (part * 2 * WIDE + some[:, None]) * WIDE + column[None, :]
        )
        waves = (tl.dot(real, across.T), tl.dot(imag, across.T))
        waves = _times(waves, _weights(spectrum, part, wave, some[None, :], TALL, BROAD), SIGN)
        real_back = tl.dot(waves[0].to(tl.float16), across, real_back)
        imag_back = tl.dot(waves[1].to(tl.float16), across, imag_back)
    tl.store(at, _product(down.T, real_back.to(tl.float16)))
    tl.store(at + WIDE, _product(down.T, imag_back.to(tl.float16)))
