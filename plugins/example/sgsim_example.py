"""Two estimators for sgsim: one from a filter, and one from a loop."""

import attrs
import numpy as np

import sgsim
from sgsim import Array, checks


@attrs.frozen(kw_only=True)
class IteratedRidge(sgsim.SpectralEstimator):
    """Ridge with λ = order/t, refitted to its own residuals: `order` fits in all."""

    name = "iterated_ridge"
    order: int = checks.field(2, checks.integer)

    def filter(self, s: Array, t: Array) -> Array:
        return 1 - (1 + s * t / self.order) ** -self.order


@attrs.frozen(kw_only=True)
class DecayingSGD(sgsim.Estimator):
    """SGD whose step after k steps is step_size/√(1 + k/delay). Time is the sum of its steps."""

    name = "decaying_sgd"
    step_size: float | None = checks.field(None, checks.positive)
    batch_size: int = checks.field(32, checks.integer)
    delay: float = checks.field(100.0, checks.positive)

    @property
    def step(self) -> float:
        return self.step_size or self.design.safe_step

    def steps(self, times: Array) -> Array:
        # Taken as an integral, the sum of k steps is 2 ε delay (√(1 + k/delay) - 1).
        undecayed = times / self.step
        return np.rint(undecayed + undecayed**2 / (4 * self.delay))

    def epochs(self, times: Array) -> Array:
        return self.steps(times) * self.batch_size / self.design.n

    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        X, beta = self.design.X, np.zeros(self.design.p)
        path, done = [], 0
        for stop in self.steps(times).astype(int):
            for k in range(done, stop):
                rows = rng.integers(len(X), size=self.batch_size)
                gradient = (X[rows] @ beta - y[rows]) @ X[rows] / self.batch_size
                beta = beta - self.step / np.sqrt(1 + k / self.delay) * gradient
            path.append(beta)
            done = stop
        return np.array(path)


@sgsim.hookimpl
def sgsim_estimators() -> list[type[sgsim.Estimator]]:
    return [IteratedRidge, DecayingSGD]
