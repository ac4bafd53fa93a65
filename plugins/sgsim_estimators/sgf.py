"""Stochastic gradient flow."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import attrs
import numpy as np

import sgsim
from sgsim import Array
from sgsim.moments import PopulationMoments, plain_moments
from sgsim.sampling import diffuse
from sgsim_estimators._final import final
from sgsim_estimators._flow import Flow

# The sampler's step is at most these fractions of the time so far, of the time to the next
# output, and of the time in which the noise feeds back on itself.
_OF_ELAPSED, _OF_REMAINING, _OF_FEEDBACK = 0.25, 0.35, 0.2
# Neither of the first two times counts as shorter than this over L, since nothing moves faster.
_SHORTEST_SCALE = 0.6
# While the slowest direction still decays, it is also at most this fraction of 1/μ.
_OF_SLOWEST, _SLOWEST_DECAYS = 0.2, 20
# Variance feeds back at most c maxᵢ‖xᵢ‖²/2 of itself. Below this, steps need not resolve that.
_WEAK_NOISE = 0.02


@final
@attrs.frozen(kw_only=True)
class SGF(Flow):
    """Stochastic gradient flow, the diffusion with SGD's noise.

    dβ = Xᵀ(y - Xβ)/n dt + Q(β)^½ dW, where Q is ε times the covariance of the batch gradient:
    equation (4) of Ali, Dobriban and Tibshirani (2020).
    `step_size`, `batch_size` and `replace` are as for `SGD`.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> flow = sgsim.estimators.SGF(step_size=0.05, batch_size=4).on(design)
    >>> flow.risk([0, 5, float("inf")]).round(3).tolist()
    [1.0, 0.139, 0.145]
    """

    name = "sgf"

    @cached_property
    def moments(self) -> sgsim.Moments | PopulationMoments:
        return plain_moments(self.design, self.step, self.batch_factor, discrete=False)

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        return diffuse(self.design, times, responses, rngs, self._steps_between, self._scheme)

    def _scheme(self, lengths: Array) -> tuple[Array, Array]:
        """Integrate the drift exactly, with the noise of the residual after a half step.

        Unless the noise is weak, that half step has independent noise of its own, which makes
        second moments accurate to second order in the step.
        """
        s = self.design.eigenvalues
        pulls = -np.expm1(-np.multiply.outer(lengths, [0.5, 1.0])[..., None] * s)
        noise = self.step * self.batch_factor
        noisy = pulls if self._feedback_rate else pulls[:, 1:]
        return pulls, np.sqrt(noise * noisy * (2 - noisy) / (2 * s))

    def sampling_steps(self, times: Array) -> Array:
        scales = np.log1p(times * self.design.eigenvalues[0])
        steps: Array = times * self._feedback_rate / _OF_FEEDBACK + scales / _OF_ELAPSED
        return steps

    @property
    def _feedback_rate(self) -> float:
        """A bound on the rate at which variance breeds variance; 0 if the noise is weak."""
        noise = self.step * self.batch_factor
        is_weak = noise * self.design.largest_curvature / 2 < _WEAK_NOISE
        return 0.0 if is_weak else noise * self.design.feedback

    def _steps_between(self, start: float, stop: float) -> Iterator[float]:
        """Yield step lengths. They shrink towards `stop`, to get fast directions' correlations."""
        s = self.design.eigenvalues
        fastest, slowest = _SHORTEST_SCALE / float(s[0]), 1 / float(s[-1])
        longest = _OF_FEEDBACK / self._feedback_rate if self._feedback_rate else np.inf
        elapsed, remaining = start, stop - start
        while remaining > 0:
            early = _OF_ELAPSED * max(elapsed, fastest)
            if elapsed < _SLOWEST_DECAYS * slowest:
                early = min(early, _OF_SLOWEST * slowest)
            length = min(early, _OF_REMAINING * max(remaining, fastest), longest, remaining)
            yield length
            elapsed, remaining = elapsed + length, remaining - length
