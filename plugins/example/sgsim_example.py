"""Three estimators for sgsim: from an update, from a filter, and from a loop."""

import attrs
import numpy as np

import sgsim
from sgsim import Array, Gradient, State, checks


@attrs.frozen(kw_only=True)
class QuasiHyperbolic(sgsim.IterativeEstimator):
    """SGD that moves by a mix of the gradient and its running mean."""

    name = "quasi_hyperbolic"
    slots = 2
    momentum: float = checks.field(0.9, checks.momentum)
    mix: float = checks.field(0.7, checks.fraction)

    def update(self, state: State, gradient: Gradient, step: Array, k: Array) -> State:
        beta, mean = state
        slope = gradient(beta)
        mean = self.momentum * mean + (1 - self.momentum) * slope
        return beta - step * (self.mix * mean + (1 - self.mix) * slope), mean


@attrs.frozen(kw_only=True)
class IteratedRidge(sgsim.SpectralEstimator):
    """Ridge with λ = order/t, refitted to its own residuals: `order` fits in all."""

    name = "iterated_ridge"
    order: int = checks.field(2, checks.integer)

    def filter(self, s: Array, t: Array) -> Array:
        return 1 - (1 + s * t / self.order) ** -self.order


@attrs.frozen(kw_only=True)
class ClippedSGD(sgsim.Estimator):
    """SGD whose batch gradient is shortened to the length `clip`, if it is longer."""

    name = "clipped_sgd"
    step_size: float | None = checks.field(None, checks.positive)
    batch_size: int = checks.field(32, checks.integer)
    clip: float = checks.field(1.0, checks.positive)

    @property
    def step(self) -> float:
        return self.step_size or self.design.safe_step

    def steps(self, times: Array) -> Array:
        return np.rint(times / self.step)

    def epochs(self, times: Array) -> Array:
        return self.steps(times) * self.batch_size / self.design.n

    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        X, beta = self.design.X, np.zeros(self.design.p)
        path, done = [], 0
        for stop in self.steps(times).astype(int):
            for _ in range(done, stop):
                rows = rng.integers(len(X), size=self.batch_size)
                gradient = (X[rows] @ beta - y[rows]) @ X[rows] / self.batch_size
                excess = max(float(np.linalg.norm(gradient)) / self.clip, 1)
                beta = beta - self.step * gradient / excess
            path.append(beta)
            done = stop
        return np.array(path)


@sgsim.hookimpl
def sgsim_estimators() -> list[type[sgsim.Estimator]]:
    return [QuasiHyperbolic, IteratedRidge, ClippedSGD]
