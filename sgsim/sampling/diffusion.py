"""Runs of a diffusion with the batch gradient's noise, in the problem's basis."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise

import numpy as np

from sgsim.checks import Array
from sgsim.problem import Problem
from sgsim.sampling.noise import gradient_noise
from sgsim.sampling.runs import share_runs
from sgsim.threads import one_blas_thread

# Numbers held at once for a block of runs, and for their normal draws.
_BLOCK_SIZE, _DRAWS_SIZE = 1 << 14, 1 << 20
_MOST_STEPS_AT_ONCE = 2048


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
    rank = problem.rank
    # After a product BLAS's threads spin for a while, on the cores that the runs need.
    with one_blas_thread():
        noise = gradient_noise(problem, responses)
    saved = np.empty((len(rngs), len(times), rank))

    def steps() -> Iterator[tuple[float, int]]:
        """Yield each step's length, and the number of `times` that come before it."""
        for passed, (start, stop) in enumerate(pairwise([0.0, *times])):
            for length in steps_between(start, stop):
                yield length, passed

    def run(runs: slice) -> Iterator[float]:
        fit, left = noise.fits[runs], steps()
        state, filled, elapsed = np.zeros_like(fit), 0, 0.0
        at_once = min(max(_DRAWS_SIZE // (len(fit) * noise.width), 1), _MOST_STEPS_AT_ONCE)
        while stretch := list(islice(left, at_once)):
            lengths, times_passed = zip(*stretch, strict=True)
            pulls, scales = scheme(np.array(lengths))
            stages, noisy_stages = pulls.shape[1], scales.shape[1]
            draws = noise.draw(runs, rngs[runs], len(lengths) * noisy_stages)
            draws = draws.reshape(len(fit), len(lengths), noisy_stages, noise.width)
            scales = scales * noise.scale
            for step, passed in enumerate(times_passed):
                if passed > filled:
                    saved[runs, filled:passed], filled = state[:, None], passed
                start, gap = state, fit - state
                for stage in range(-stages, 0):
                    reached, state = state, pulls[step, stage] * gap
                    state += start
                    if stage >= -noisy_stages:
                        kick = noise.kick(runs, reached, draws[:, step, stage])
                        kick *= scales[step, stage]
                        state += kick
            elapsed += sum(lengths)
            yield min(elapsed / times[-1], 1)
        saved[runs, filled:] = state[:, None]

    with one_blas_thread(len(rngs) > 1 or noise.width * rank < 1e6):
        share_runs(run, len(rngs), max(_BLOCK_SIZE // noise.width, 16))
    with one_blas_thread(saved.size * problem.p < 1e9):
        paths = problem.from_basis(saved.reshape(-1, rank))
    return paths.reshape(len(rngs), len(times), -1)
