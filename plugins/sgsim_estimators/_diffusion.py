"""Runs of stochastic gradient flow, by an exponential midpoint scheme in the basis V."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from sgsim import Array, Spectrum

# Numbers held at once for a block of runs, and for their normal draws.
_BLOCK_SIZE, _DRAWS_SIZE = 1 << 14, 1 << 20


def batch_noise(rows: Array, residuals: Array, normals: Array) -> Array:
    """Return Aᵀ(res ∘ (z - mean z))/√n, whose covariance is that of one row's gradient."""
    centred = normals - normals.mean(axis=-1, keepdims=True)
    centred *= residuals
    noise: Array = centred @ rows / np.sqrt(len(rows))
    return noise


def diffuse(
    spectrum: Spectrum,
    y: Array,
    noise: float,
    times: Array,
    steps_between: Callable[[float, float], Iterator[float]],
    rngs: Sequence[np.random.Generator],
) -> Array:
    """Return each run's coefficients at `times`, for noise of strength c = `noise`.

    The drift is integrated exactly. Each step's noise is drawn at the residual of an independent
    noisy half step, which makes the second moments accurate to second order in the step.
    """
    s, A = spectrum.eigenvalues, spectrum.rows
    n, fit = len(A), spectrum.least_squares(y)
    saved = np.empty((len(rngs), len(times), len(s)))
    per_block = max(_BLOCK_SIZE // n, 8)
    for first in range(0, len(rngs), per_block):
        block = rngs[first : first + per_block]
        state = np.zeros((len(block), len(s)))
        per_draw = max(_DRAWS_SIZE // (2 * n * len(block)), 1)
        for index, stop in enumerate(times):
            steps = steps_between(times[index - 1] if index else 0.0, stop)
            while lengths := list(islice(steps, per_draw)):
                normals = np.empty((len(block), len(lengths), 2, n))
                for rng, out in zip(block, normals, strict=True):
                    rng.standard_normal(out=out)
                exponents = -np.multiply.outer(lengths, [0.5, 1.0])[..., None] * s
                rises = -np.expm1(exponents)
                scales = np.sqrt(-noise * np.expm1(2 * exponents) / (2 * s))
                for step in range(len(lengths)):
                    start, gap = state, fit - state
                    for stage in range(2):
                        kick = batch_noise(A, y - state @ A.T, normals[:, step, stage])
                        state = start + rises[step, stage] * gap + scales[step, stage] * kick
            saved[first : first + per_block, index] = state
    return saved @ spectrum.V.T
