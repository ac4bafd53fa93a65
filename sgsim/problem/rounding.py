"""How finely the columns of X were stored, which decides what counts towards its rank."""

import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array

# Enough rows to tell rounded values from exact ones.
_SAMPLE, _PRINTED = 200, 12
# A value is whole if it is this near an integer. Two parses of one decimal agree to this share.
_WHOLE, _SAME_DECIMAL = 1e-5, 1e-14


def storage_error(X: Array) -> Array:
    """Return the size of each column's rounding error if it was float32 or float16, and else 0.

    The values tell, so a column that has since been widened, or written as text, is still known.
    """
    sample = X[:: max(len(X) // _SAMPLE, 1)]
    precision = np.zeros(X.shape[1])
    # One row rules out nearly every column that was float64 all along.
    with np.errstate(over="ignore"):
        suspects = np.flatnonzero(sample[0].astype(np.float32) == sample[0])
    precision[suspects] = _widened_from(sample[:, suspects])
    precision[(precision == 0) & _is_printed_float32(sample[:_PRINTED])] = np.finfo(np.float32).eps
    coarse = precision > 0
    precision[coarse] *= np.sqrt(np.mean(X[:, coarse] ** 2, axis=0))
    return precision


def _widened_from(sample: Array) -> Array:
    """Return the epsilon of the narrower type that each column was rounded to, and else 0."""
    precision = np.zeros(sample.shape[1])
    for dtype, bits in ((np.float32, np.uint32), (np.float16, np.uint16)):
        with np.errstate(over="ignore"):
            narrow = sample.astype(dtype)
        eps = float(np.finfo(dtype).eps)
        # Rounding sets the last bit of half the values. Small whole numbers are exact.
        whole = (sample == np.round(sample)) & (np.abs(sample) < 2 / eps)
        rounded = (narrow.view(bits) % 2 == 1) & ~whole
        if dtype is np.float16:
            # Exact halves or quarters can fill 11 bits too, but only in their top octave.
            rounded &= np.abs(sample) < np.abs(sample).max(axis=0) / 2
        precision[(narrow == sample).all(axis=0) & rounded.any(axis=0)] = eps
    return precision


def _is_printed_float32(sample: Array) -> NDArray[np.bool_]:
    """Return the columns that hold float32's shortest decimals, which have seven to nine digits."""
    with np.errstate(all="ignore"):
        leading = np.nan_to_num(sample / 10 ** np.floor(np.log10(np.abs(sample))))
        beyond_six, beyond_nine = _has_more_digits(leading, 6), _has_more_digits(leading, 9)
        is_long = (beyond_six & (sample != np.rint(sample))).mean(axis=0) > 0.5
        found: NDArray[np.bool_] = is_long & ~beyond_nine.any(axis=0)
        reread = sample[:, found].astype(np.float32).astype(str).astype(float)
    found[found] = np.isclose(reread, sample[:, found], rtol=_SAME_DECIMAL, atol=0).all(axis=0)
    return found


def _has_more_digits(leading: Array, digits: int) -> NDArray[np.bool_]:
    """Return where numbers of size 1 to 10 need more than so many significant digits."""
    scaled = leading * 10.0 ** (digits - 1)
    return np.asarray(np.abs(scaled - np.rint(scaled)) > _WHOLE)
