"""Runs of a diffusion with the batch gradient's noise, in the problem's basis."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from sgsim.checks import Array
from sgsim.problem import Design, Problem
from sgsim.sampling.runs import share_runs
from sgsim.threads import one_blas_thread

# Numbers held at once for a block of runs, and for their normal draws.
_BLOCK_SIZE, _DRAWS_SIZE = 1 << 14, 1 << 19


class _RowNoise:
    """Aᵀ(res ∘ (z - mean z))/√n has the covariance of one row's gradient."""

    def __init__(self, design: Design) -> None:
        self._rows, self.draws, self.scale = design.spectrum.rows, design.n, design.n**-0.5

    def prepare(self, normals: Array) -> None:
        normals -= normals.mean(axis=-1, keepdims=True)

    def kick(self, y: Array, fit: Array, state: Array, normals: Array) -> Array:
        residual = y - state @ self._rows.T
        residual *= normals
        return residual @ self._rows


class _FreshNoise:
    """With g the gradient and R the mean squared residual, g z₀ + (R S)^½ z has that covariance."""

    def __init__(self, population: Problem) -> None:
        self._s, self._noise = population.eigenvalues, population.noise_variance
        self.draws, self.scale = population.rank + 1, 1.0

    def prepare(self, normals: Array) -> None:
        normals[..., 1:] *= np.sqrt(self._s)

    def kick(self, y: Array, fit: Array, state: Array, normals: Array) -> Array:
        gradient = self._s * (fit - state)
        size = np.sqrt(np.vecdot(gradient, fit - state) + self._noise)
        kick: Array = gradient * normals[:, :1] + size[:, None] * normals[:, 1:]
        return kick


def diffuse(
    problem: Problem,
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
    noise = _RowNoise(problem) if isinstance(problem, Design) else _FreshNoise(problem)
    n, rank = noise.draws, problem.rank
    saved = np.empty((len(rngs), len(times), rank))

    def run(runs: slice) -> Iterator[float]:
        y = responses[runs]
        fit, state = problem.best_fit(y), np.zeros((len(y), rank))
        per_draw, elapsed = min(max(_DRAWS_SIZE // (len(y) * n), 1), 2048), 0.0
        for index, stop in enumerate(times):
            steps = steps_between(times[index - 1] if index else 0.0, stop)
            while lengths := list(islice(steps, per_draw)):
                pulls, scales = scheme(np.array(lengths))
                normals = np.empty((len(y), *scales.shape[:2], n))
                for rng, out in zip(rngs[runs], normals, strict=True):
                    rng.standard_normal(out=out)
                noise.prepare(normals)
                scales = scales * noise.scale
                for step in range(len(lengths)):
                    start, gap = state, fit - state
                    for stage in range(-pulls.shape[1], 0):
                        reached, state = state, start + pulls[step, stage] * gap
                        if stage >= -scales.shape[1]:
                            kick = noise.kick(y, fit, reached, normals[:, step, stage])
                            state += scales[step, stage] * kick
                elapsed += sum(lengths)
                yield min(elapsed / times[-1], 1)
            saved[runs, index] = state

    with one_blas_thread(len(rngs) > 1 or n * rank < 1e6):
        share_runs(run, len(rngs), max(_BLOCK_SIZE // n, 16))
    return problem.from_basis(saved.reshape(-1, rank)).reshape(len(rngs), len(times), -1)
