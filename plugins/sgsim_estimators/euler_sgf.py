"""The Euler discretisation of stochastic gradient flow."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import attrs
import numpy as np

from sgsim import Array
from sgsim_estimators._diffusion import diffuse
from sgsim_estimators._families import ExactMiniBatch
from sgsim_estimators._final import final


@final
@attrs.frozen(kw_only=True)
class EulerSGF(ExactMiniBatch):
    """SGD with its batch noise replaced by Gaussian noise of the same covariance.

    β ← β + ε Xᵀ(y - Xβ)/n + √ε Q(β)^½ z: equation (8) of Ali, Dobriban and Tibshirani (2020). By
    their Lemma 1 it has SGD's mean and covariance. The parameters are those of `SGD`.
    """

    name = "euler_sgf"
    discrete = True

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        spectrum = self.design.spectrum
        return diffuse(spectrum, times, responses, rngs, self._steps_between, self._scheme)

    def _steps_between(self, start: float, stop: float) -> Iterator[float]:
        return repeat(self.step, int(np.diff(self.steps(np.array([start, stop])))[0]))

    def _scheme(self, lengths: Array) -> tuple[Array, Array]:
        step = lengths[:, None, None]
        return step * self.design.spectrum.eigenvalues, step * np.sqrt(self.batch_factor)
