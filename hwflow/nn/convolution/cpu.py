"""Masked linear convolution on the CPU: one image at a time on each thread, so it stays in cache.

An image is transformed down strips of eight columns. Each strip of eight frequencies is then
transformed across, filtered and transformed back, and last the columns are. No padding is ever
stored or transformed, which saves a third of a padded 2-D FFT's arithmetic.
"""

import numpy as np
from numba import njit, prange

from hwflow.nn.convolution.fft import Plan, backward, forward, narrow, widen
from hwflow.nn.lanes import WIDTH, Index, Memory, inner, simd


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
    block = [source[start + k] for k in range(WIDTH)]
    for bit in (1, 2, 4):
        low = [lane + WIDTH - bit if lane & bit else lane for lane in range(WIDTH)]
        high = [lane + bit for lane in low]
        for k in (k for k in range(WIDTH) if not k & bit):
            a, b = block[k], block[k + bit]
            block[k], block[k + bit] = a.shuffled(b, low), a.shuffled(b, high)
    for k, lanes in enumerate(block):
        target[at + k] = lanes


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


@njit(cache=True)
def pack(spectrum: np.ndarray, down: np.ndarray, across: np.ndarray, sign: int) -> np.ndarray:
    """The spectrum in the transforms' order and layout, conjugated if `sign` is −1."""
    packed = np.empty((len(down) // WIDTH, len(across), 2, WIDTH), np.float32)
    scale = np.float32(1 / spectrum.size)
    for row in range(len(down)):
        for column in range(len(across)):
            value = spectrum[down[row], across[column]]
            packed[row // WIDTH, column, 0, row % WIDTH] = value.real * scale
            packed[row // WIDTH, column, 1, row % WIDTH] = value.imag * (scale * np.float32(sign))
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


@njit(parallel=True, cache=True)
def sweep(
    source: np.ndarray,
    target: np.ndarray,
    spectrum: np.ndarray,
    down: Plan,
    across: Plan,
    mask: np.ndarray,
    fields: np.ndarray,
    mask_gradients: np.ndarray,
    threads: int,
) -> None:
    """Convolve `source` into `target`, through the flat `mask` unless that is empty.

    Given the `fields` that met the mask, this is the backward pass: the mask comes after the
    convolution, and each thread adds the mask's gradient into its row of `mask_gradients`.
    """
    for thread in prange(threads):
        work = np.empty(4 * down.half * source.shape[2], np.float32)
        line = np.empty(4 * WIDTH * max(down.half, across.half), np.float32)
        for index in range(np.intp(thread), len(source), threads):
            image, result = source[index], target[index]
            if len(mask) and not len(fields):
                _modulate(image.ravel(), mask, result.ravel())
                image = result
            _convolve(image, result, spectrum, down, across, work, line)
            if len(fields):
                _demodulate(result.ravel(), fields[index].ravel(), mask, mask_gradients[thread])
