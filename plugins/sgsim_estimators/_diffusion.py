"""Runs of a diffusion with the batch gradient's noise, in the basis V."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from sgsim import Array, Spectrum, progress

# Numbers held at once for a block of runs, and for their normal draws.
_BLOCK_SIZE, _DRAWS_SIZE = 1 << 14, 1 << 18


def diffuse(
    spectrum: Spectrum,
    times: Array,
    responses: Array,
    rngs: Sequence[np.random.Generator],
    steps_between: Callable[[float, float], Iterator[float]],
    scheme: Callable[[Array], tuple[Array, Array]],
) -> Array:
    """Return each run's coefficients at `times`.

    `steps_between` yields the lengths of the steps from one time to the next. For some lengths,
    `scheme` returns the pulls towards least squares and the scales of the noise, both of shape
    (steps, stages, r). Every stage starts from the step's start, with the noise of the residual
    that the stage before it reached.
    """
    A = spectrum.rows
    n, rank = A.shape
    saved = np.empty((len(rngs), len(times), rank))
    per_block = max(_BLOCK_SIZE // n, 8)
    for first in range(0, len(rngs), per_block):
        runs = slice(first, first + per_block)
        y, block = responses[runs], rngs[runs]
        fit, state = spectrum.least_squares(y), np.zeros((len(y), rank))
        per_draw, elapsed = max(_DRAWS_SIZE // y.size, 1), 0.0
        for index, stop in enumerate(times):
            steps = steps_between(times[index - 1] if index else 0.0, stop)
            while lengths := list(islice(steps, per_draw)):
                pulls, scales = scheme(np.array(lengths))
                normals = np.empty((len(y), *pulls.shape[:2], n))
                for rng, out in zip(block, normals, strict=True):
                    rng.standard_normal(out=out)
                # Aᵀ(res ∘ (z - mean z))/√n has the covariance of one row's gradient.
                normals -= normals.mean(axis=-1, keepdims=True)
                scales = scales / np.sqrt(n)
                for step in range(len(lengths)):
                    start, gap = state, fit - state
                    for stage, pull in enumerate(pulls[step]):
                        kick = ((y - state @ A.T) * normals[:, step, stage]) @ A
                        state = start + pull * gap + scales[step, stage] * kick
                elapsed += sum(lengths)
                progress.report((first + len(y) * min(elapsed / times[-1], 1)) / len(rngs))
            saved[runs, index] = state
    return saved @ spectrum.V.T
