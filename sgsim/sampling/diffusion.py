"""Runs of a diffusion with the batch gradient's noise, in the basis V."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from sgsim.checks import Array
from sgsim.problem import Spectrum
from sgsim.sampling.runs import share_runs
from sgsim.threads import one_blas_thread

# Numbers held at once for a block of runs, and for their normal draws.
_BLOCK_SIZE, _DRAWS_SIZE = 1 << 14, 1 << 19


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
    `scheme` returns the pulls towards least squares and the scales of the noise, each of shape
    (steps, stages, r). Every stage starts from the step's start, with the noise of the residual
    that the stage before it reached. If there are fewer scales, the first stage has no noise.
    """
    A = spectrum.rows
    n, rank = A.shape
    saved = np.empty((len(rngs), len(times), rank))

    def run(runs: slice) -> Iterator[float]:
        y = responses[runs]
        fit, state = spectrum.least_squares(y), np.zeros((len(y), rank))
        per_draw, elapsed = min(max(_DRAWS_SIZE // y.size, 1), 2048), 0.0
        for index, stop in enumerate(times):
            steps = steps_between(times[index - 1] if index else 0.0, stop)
            while lengths := list(islice(steps, per_draw)):
                pulls, scales = scheme(np.array(lengths))
                normals = np.empty((len(y), *scales.shape[:2], n))
                for rng, out in zip(rngs[runs], normals, strict=True):
                    rng.standard_normal(out=out)
                # Aᵀ(res ∘ (z - mean z))/√n has the covariance of one row's gradient.
                normals -= normals.mean(axis=-1, keepdims=True)
                scales = scales / np.sqrt(n)
                for step in range(len(lengths)):
                    start, gap = state, fit - state
                    for stage in range(-pulls.shape[1], 0):
                        reached, state = state, start + pulls[step, stage] * gap
                        if stage >= -scales.shape[1]:
                            residual = y - reached @ A.T
                            residual *= normals[:, step, stage]
                            state += scales[step, stage] * (residual @ A)
                elapsed += sum(lengths)
                yield min(elapsed / times[-1], 1)
            saved[runs, index] = state

    with one_blas_thread(len(rngs) > 1 or n * rank < 1e6):
        share_runs(run, len(rngs), max(_BLOCK_SIZE // n, 16))
    return (saved.reshape(-1, rank) @ spectrum.V.T).reshape(len(rngs), len(times), -1)
