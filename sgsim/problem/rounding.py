"""How finely the columns of X were stored, which decides what counts towards its rank."""

import numpy as np

from sgsim.checks import Array

# Enough rows to tell rounded values from exact ones.
_SAMPLE = 200


def storage_error(X: Array) -> Array:
    """Return the size of each column's rounding error if it was float32 or float16, and else 0.

    The values tell, so a column that has since been widened to float64 is still known.
    """
    sample = X[:: max(len(X) // _SAMPLE, 1)]
    precision = np.zeros(X.shape[1])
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
    coarse = precision > 0
    precision[coarse] *= np.sqrt(np.mean(X[:, coarse] ** 2, axis=0))
    return precision
