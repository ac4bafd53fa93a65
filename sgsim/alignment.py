"""Arrays that begin at a cache line, so that no vector load of a compiled loop straddles two."""

import math

import numpy as np

from sgsim.checks import Array, frozen

_BYTES_A_LINE, _NUMBERS_A_LINE = 64, 8


def aligned_zeros(shape: tuple[int, ...]) -> Array:
    """Return zeros that begin at a cache line."""
    size = math.prod(shape)
    buffer = np.zeros(size + _NUMBERS_A_LINE)
    first = -buffer.ctypes.data % _BYTES_A_LINE // buffer.itemsize
    return buffer[first : first + size].reshape(shape)


def padded(matrix: Array) -> Array:
    """Return a read-only copy, with columns of zeros so that each row begins at a cache line."""
    count, width = matrix.shape
    copy = aligned_zeros((count, width + -width % _NUMBERS_A_LINE))
    copy[:, :width] = matrix
    return frozen(copy)
