"""The Euler discretisation of stochastic gradient flow."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat

import attrs
import numpy as np

import sgsim
from sgsim import Array
from sgsim.moments import PopulationMoments, plain_moments
from sgsim.sampling import diffuse
from sgsim_estimators._final import final
from sgsim_estimators._flow import Flow


@final
@attrs.frozen(kw_only=True)
class EulerSGF(Flow):
    """SGD with its batch noise replaced by Gaussian noise of the same covariance.

    β ← β + ε Xᵀ(y - Xβ)/n + √ε Q(β)^½ z: equation (8) of Ali, Dobriban and Tibshirani (2020). By
    their Lemma 1 it has SGD's mean and covariance.
    `step_size`, `batch_size` and `replace` are as for `SGD`.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> euler, sgd = sgsim.estimators.EulerSGF().on(design), sgsim.estimators.SGD().on(design)
    >>> bool(abs(euler.risk(steps=100) - sgd.risk(steps=100)) < 1e-9)
    True
    """

    name = "euler_sgf"

    @cached_property
    def moments(self) -> sgsim.Moments | PopulationMoments:
        return plain_moments(self.design, self.step, self.batch_factor, discrete=True)

    def filter(self, s: Array, t: Array) -> Array:
        return sgsim.Clock(self.step).rise(s, t)

    def steps(self, times: Array) -> Array:
        return sgsim.Clock(self.step).steps(times)

    def epochs(self, times: Array) -> Array:
        return self.steps(times) / self.batches.steps_per_epoch

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        return diffuse(self.design, times, responses, rngs, self._steps_between, self._scheme)

    def _steps_between(self, start: float, stop: float) -> Iterator[float]:
        return repeat(self.step, int(np.diff(self.steps(np.array([start, stop])))[0]))

    def _scheme(self, lengths: Array) -> tuple[Array, Array]:
        step = lengths[:, None, None]
        return step * self.design.eigenvalues, step * np.sqrt(self.batch_factor)
