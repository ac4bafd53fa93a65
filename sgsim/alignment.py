"""Arrays that begin at a cache line, so that no vector load of a compiled loop straddles two."""

import math

import numpy as np

from sgsim.checks import Array

_BYTES_A_LINE, _NUMBERS_A_LINE = 64, 8


def aligned_zeros(shape: tuple[int, ...]) -> Array:
    """Return zeros that begin at a cache line."""
    size = math.prod(shape)
    buffer = np.zeros(size + _NUMBERS_A_LINE)
    first = -buffer.ctypes.data % _BYTES_A_LINE // buffer.itemsize
    return buffer[first : first + size].reshape(shape)


def whole_lines(width: int) -> int:
    """Return `width`, rounded up so that every row of an aligned matrix begins at a cache line."""
    return width + -width % _NUMBERS_A_LINE
