"""Masked linear convolution on the CPU: one image at a time on each thread, so it stays in cache.

An image is transformed down strips of eight columns. Each strip of eight frequencies is then
transformed across, filtered and transformed back, and last the columns are. No padding is ever
stored or transformed, which saves a third of a padded 2-D FFT's arithmetic.
"""

import numpy as np
from numba import prange

from hwflow.nn.convolution.fft import Plan, backward, forward, narrow, widen
from hwflow.nn.lanes import WIDTH, Index, Lanes, Memory, inner, simd, transposed
from hwflow.nn.threads import threaded


@simd
def _read(image: Memory, at: Index, line: Memory, j: Index, half: Index, turns: Memory) -> None:
    widen(image.gather(at), line, j, half, turns)


@simd
def _write(image: Memory, at: Index, line: Memory, j: Index, half: Index, turns: Memory) -> None:
    image.scatter(at, narrow(line, j, half, turns).conjugate())


@simd
def _fetch(work: Memory, at: Index, line: Memory, j: Index, half: Index, turns: Memory) -> None:
    widen(work[at], line, j, half, turns)


@simd
def _keep(work: Memory, at: Index, line: Memory, j: Index, half: Index, turns: Memory) -> None:
    work[at] = narrow(line, j, half, turns)


@simd
def _filter(line: Memory, j: Index, spectrum: Memory, at: Index) -> None:
    line[j] = (line[j] * spectrum[at]).conjugate()


@simd
def _transpose(source: Memory, start: Index, target: Memory, at: Index) -> None:
    for k, lanes in enumerate(transposed([source[start + k] for k in range(WIDTH)])):
        target[at + k] = lanes


@simd
def _scale(spectrum: Memory, start: Index, factors: Memory, line: Memory, at: Index) -> None:
    """Read eight neighbouring frequencies, with one factor on each part."""
    value = spectrum.gather(start)
    line[at] = Lanes(value.real * factors.repeat(0), value.imag * factors.repeat(1))


@simd
def _copy(source: Memory, start: Index, target: Memory, at: Index) -> None:
    target[at] = source[start]


@inner
def _clear(line: np.ndarray, samples: int, half: int) -> None:
    for offset in range(2 * WIDTH * samples, 2 * WIDTH * half):
        line[offset] = line[offset + 2 * WIDTH * half] = 0


@inner
def _convolve(
    source: np.ndarray,
    target: np.ndarray,
    spectrum: np.ndarray,
    down: Plan,
    across: Plan,
    work: np.ndarray,
    line: np.ndarray,
) -> None:
    rows, columns = source.shape
    strips = 2 * down.half // WIDTH
    for start in range(0, columns, WIDTH):
        # The last strip overlaps its neighbour instead of overhanging the image.
        left = min(start, columns - WIDTH)
        for row in range(rows):
            _read(source, row * columns + left, line, row, down.half, down.twiddles)
        _clear(line, rows, down.half)
        forward(line, down.half, down.radices, down.twiddles)
        for strip in range(strips):
            _transpose(line, strip * WIDTH, work, strip * columns + left)
    for strip in range(strips):
        for column in range(columns):
            _fetch(work, strip * columns + column, line, column, across.half, across.twiddles)
        _clear(line, columns, across.half)
        forward(line, across.half, across.radices, across.twiddles)
        for place in range(2 * across.half):
            _filter(line, place, spectrum, strip * 2 * across.half + place)
        backward(line, across.half, across.radices, across.twiddles)
        for column in range(columns):
            _keep(work, strip * columns + column, line, column, across.half, across.twiddles)
    for start in range(0, columns, WIDTH):
        left = min(start, columns - WIDTH)
        for strip in range(strips):
            _transpose(work, strip * columns + left, line, strip * WIDTH)
        backward(line, down.half, down.radices, down.twiddles)
        for row in range(rows):
            _write(target, row * columns + left, line, row, down.half, down.twiddles)


@inner
def _pack(spectrum: np.ndarray, down: Plan, across: Plan, sign: int) -> np.ndarray:
    """The spectrum in the transforms' order and layout, conjugated if `sign` is −1."""
    rows, columns = spectrum.shape
    packed, factors = np.empty(2 * spectrum.size, np.float32), np.empty(2, np.float32)
    line = np.empty(2 * WIDTH * columns, np.float32)
    factors[0], factors[1] = 1 / spectrum.size, sign / spectrum.size
    for top in range(0, rows, WIDTH):
        for left in range(0, columns, WIDTH):
            for k in range(WIDTH):
                _scale(spectrum, down.order[top + k] * columns + left, factors, line, left + k)
            _transpose(line, left, line, left)
        for place in range(columns):
            _copy(line, across.order[place], packed, top // WIDTH * columns + place)
    return packed


@inner
def _modulate(field: np.ndarray, mask: np.ndarray, result: np.ndarray) -> None:
    for k in range(len(field)):
        result[k] = field[k] * mask[k]


@inner
def _demodulate(
    gradient: np.ndarray, field: np.ndarray, mask: np.ndarray, total: np.ndarray
) -> None:
    for k in range(len(field)):
        value = gradient[k]
        total[k] += value * field[k].conjugate()
        gradient[k] = value * mask[k].conjugate()


@threaded
def sweep(
    workers: int,
    source: np.ndarray,
    target: np.ndarray,
    spectrum: np.ndarray,
    sign: int,
    down: Plan,
    across: Plan,
    mask: np.ndarray,
    fields: np.ndarray,
    mask_gradients: np.ndarray,
) -> None:
    """Convolve `source` into `target`, through the flat `mask` unless that is empty.

    With `sign` −1 this is the backward pass: the mask comes after the convolution, and each worker
    adds its gradient, given the `fields` that met it, into its row of `mask_gradients`.
    """
    packed = _pack(spectrum, down, across, sign)
    for worker in prange(workers):
        work = np.empty(4 * down.half * source.shape[2], np.float32)
        line = np.empty(4 * WIDTH * max(down.half, across.half), np.float32)
        for index in range(np.intp(worker), len(source), workers):
            image, result = source[index], target[index]
            if len(mask) and sign > 0:
                _modulate(image.ravel(), mask, result.ravel())
                image = result
            _convolve(image, result, packed, down, across, work, line)
            if len(mask) and sign < 0:
                _demodulate(result.ravel(), fields[index].ravel(), mask, mask_gradients[worker])
