"""Normal draws, compiled: the numbers that NumPy gives, in a quarter of its time."""

import numpy as np

from sgsim.checks import Array
from sgsim.compiling import compiled


@compiled
def fill(rng: np.random.Generator, out: Array, centre: bool) -> None:
    """Fill a matrix with standard normals. With `centre`, subtract each row's mean from it."""
    for row in out:
        total = 0.0
        for j in range(len(row)):
            row[j] = rng.standard_normal()
            total += row[j]
        if centre:
            row -= total / len(row)
